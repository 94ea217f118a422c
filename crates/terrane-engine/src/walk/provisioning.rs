//! Evaluating a resource's provisioners, and running them in order.

use terrane_base::{Code, Diagnostic, Diagnostics, Failed};
use terrane_config::{Connection, OnFailure, Provisioner, ProvisionerWhen};
use terrane_eval::SECRETS;
use terrane_provision as provision;
use terrane_value::{Marks, Path, Value};

use super::Subject;
use crate::decode::decode_body;
use crate::{Activity, Event};

pub struct Arguments {
    pub own: Value,
    pub connection: Option<Value>,
}

impl Arguments {
    pub fn all(&self) -> impl Iterator<Item = &Value> {
        std::iter::once(&self.own).chain(&self.connection)
    }
}

/// The `connection` block that all the resource's provisioners share.
fn shared_connection<'a>(subject: &Subject<'a>) -> Option<&'a Connection> {
    let own = subject.resource.config.and_then(|block| block.connection.as_ref());
    own.or(subject.resource.removed.and_then(|removed| removed.config.connection.as_ref()))
}

/// `this` is what `self` gives.
pub fn arguments(subject: &Subject<'_>, provisioner: &Provisioner, this: &Value) -> Result<Arguments, Failed> {
    let kind = &provisioner.type_name;
    let Some(schema) = provision::schema(kind) else {
        let error = Diagnostic::error(Code::UnknownProvisioner, "Provisioner not supported")
            .detail(format!("There is no provisioner named \"{kind}\"."))
            .help(format!("Use one of: {}.", provision::KINDS.join(", ")));
        return Err(subject.fail(error.at(&provisioner.span)));
    };
    let scope = subject.scope.with_own(subject.resource.node, this);
    let arguments = subject.checked(|found| {
        let own = decode_body(&provisioner.body, schema, &scope, found);
        let blocks = shared_connection(subject).into_iter().chain(&provisioner.connection);
        let connections = blocks.map(|block| decode_body(&block.body, provision::connection_schema(), &scope, found));
        Arguments { own, connection: connections.reduce(|outer, inner| overlay(&outer, &inner)) }
    })?;
    provision::validate(kind, &arguments.own.unmarked_deep())
        .map_err(|error| subject.fail(error.or_at(&provisioner.span)))?;
    Ok(arguments)
}

/// The outer connection, with each argument that the inner one sets.
fn overlay(outer: &Value, inner: &Value) -> Value {
    let pairs = outer.children().iter().zip(inner.children());
    outer.with_children(pairs.map(|(outer, inner)| if inner.is_null() { outer } else { inner }).cloned().collect())
}

/// Refuses a provisioner whose connection is of a kind that terrane cannot make.
pub fn check_connection_kind(subject: &Subject<'_>, provisioner: &Provisioner) -> Result<(), Diagnostic> {
    if !provision::connects(&provisioner.type_name) {
        return Ok(());
    }
    let this = Value::unknown(subject.schema().ty().clone());
    let scope = subject.scope.with_own(subject.resource.node, &this);
    for block in provisioner.connection.iter().chain(shared_connection(subject)) {
        // Other faults are reported when the arguments are worked out.
        let connection = decode_body(&block.body, provision::connection_schema(), &scope, &mut Diagnostics::new());
        if connection.get("type").is_some_and(|kind| !kind.is_null()) {
            return provision::validate_connection(&connection).map_err(|error| error.at(&block.span));
        }
    }
    Ok(())
}

/// Fails if one fails that does not have `on_failure = continue`, or is interrupted.
pub fn run_all(subject: &Subject<'_>, when: ProvisionerWhen, this: &Value) -> Result<(), Failed> {
    // `terraform_data.output` repeats `input` without its marks, and a provisioner would print it.
    let secret = match this.get("input") {
        Some(input) if subject.provider_source().is_builtin() => input.deep_marks(),
        _ => Marks::NONE,
    };
    let this = this.mark_paths(&[(Path::root().attribute("output"), secret)]);
    for provisioner in subject.resource.provisioners(when) {
        let arguments = arguments(subject, provisioner, &this)?;
        if arguments.all().any(Value::has_unknown) {
            let error = Diagnostic::error(Code::ProvisionerUnknown, "Provisioner arguments are not known")
                .detail("The provisioner refers to an instance that has not been applied yet.")
                .help("Use `self` for the resource's own attributes.");
            return Err(subject.fail(error.at(&provisioner.span)));
        }
        let Err(error) = run(subject, &provisioner.type_name, &arguments, &this) else { continue };
        if provisioner.on_failure == OnFailure::Fail || error.code == Code::ProvisionerInterrupted {
            return Err(subject.fail(error.or_at(&provisioner.span)));
        }
    }
    Ok(())
}

fn run(subject: &Subject<'_>, kind: &str, arguments: &Arguments, this: &Value) -> Result<Value, Diagnostic> {
    let engine = subject.walk.engine;
    let work = || {
        provision::run(
            kind,
            &arguments.own.unmarked_deep(),
            arguments.connection.as_ref(),
            &engine.root_dir,
            arguments.own.has_marks() || SECRETS.is_in(&arguments.own),
            &|line| engine.events.emit(&Event::Output { addr: subject.addr, provisioner: kind, line }),
            &|| engine.stop.is_requested(),
        )?;
        Ok(this.clone())
    };
    subject.activity(Activity::Provision(kind), this, work, |this| this)
}
