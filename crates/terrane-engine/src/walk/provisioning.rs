//! Evaluating a resource's provisioners, and running them in order.

use terrane_base::{Diagnostic, Diagnostics};
use terrane_config::{Connection, OnFailure, Provisioner, ProvisionerWhen};
use terrane_eval::SECRETS;
use terrane_provision as provision;
use terrane_value::{Marks, Path, Value};

use super::Subject;
use crate::decode::decode_body;
use crate::{Activity, Event};

impl<'w> Subject<'w, '_> {
    pub fn provisioners(&self, when: ProvisionerWhen) -> impl Iterator<Item = &'w Provisioner> + use<'w> {
        let own = self.resource.config.map(|block| &block.provisioners[..]);
        let all = own.or(self.resource.removed.map(|(_, removed)| &removed.provisioners[..]));
        all.unwrap_or_default().iter().filter(move |provisioner| provisioner.when == when)
    }

    /// A provisioner's own arguments, and its connection if it has one.
    pub fn provisioner_arguments(
        &self,
        provisioner: &Provisioner,
        shared: Option<&Connection>,
        this: &Value,
    ) -> Option<(Value, Option<Value>)> {
        let kind = &provisioner.type_name;
        let Some(schema) = provision::schema(kind) else {
            let error = Diagnostic::error("unknown-provisioner", "Provisioner not supported")
                .detail(format!("There is no provisioner named \"{kind}\"."))
                .help(format!("Use one of: {}.", provision::KINDS.join(", ")));
            return self.fail(error.at(&provisioner.span));
        };
        let at = self.at.with_own(self.node, this);
        let (config, connection) = self.checked(|found| {
            let config = decode_body(&provisioner.body, schema, &at, found);
            let blocks = shared.into_iter().chain(&provisioner.connection);
            let connection = blocks
                .map(|block| decode_body(&block.body, provision::connection_schema(), &at, found))
                .reduce(|outer, inner| {
                    let pairs = outer.children().iter().zip(inner.children());
                    outer.with_children(
                        pairs.map(|(outer, inner)| if inner.is_null() { outer } else { inner }.clone()).collect(),
                    )
                });
            (config, connection)
        })?;
        match provision::validate(kind, &config.unmarked_deep()) {
            Ok(()) => Some((config, connection)),
            Err(error) => self.fail(error.or_at(&provisioner.span)),
        }
    }

    /// Refuses a provisioner whose connection is of a kind that terrane cannot make.
    pub fn connection_kind(&self, provisioner: &Provisioner) -> Result<(), Diagnostic> {
        if !provision::connects(&provisioner.type_name) {
            return Ok(());
        }
        let this = Value::unknown(self.schema().ty().clone());
        let at = self.at.with_own(self.node, &this);
        for block in provisioner.connection.iter().chain(self.shared_connection()) {
            // Other faults are reported when the arguments are worked out.
            let connection = decode_body(&block.body, provision::connection_schema(), &at, &mut Diagnostics::new());
            if connection.get("type").is_some_and(|kind| !kind.is_null()) {
                return provision::validate_connection(&connection).map_err(|error| error.at(&block.span));
            }
        }
        Ok(())
    }

    pub fn shared_connection(&self) -> Option<&'w Connection> {
        let own = self.resource.config.and_then(|block| block.connection.as_ref());
        own.or(self.resource.removed.and_then(|(_, removed)| removed.connection.as_ref()))
    }

    /// Gives nothing if one failed that does not have `on_failure = continue`, or was interrupted.
    pub fn provision(&self, when: ProvisionerWhen, this: &Value) -> Option<()> {
        let shared = self.shared_connection();
        // `terraform_data.output` repeats `input` without its marks, and a provisioner would print it.
        let secret = this.get("input").filter(|_| self.source().is_builtin()).map_or(Marks::NONE, Value::deep_marks);
        let this = &this.mark_paths(&[(Path::root().attribute("output"), secret)]);
        for provisioner in self.provisioners(when) {
            let kind = &*provisioner.type_name;
            let (config, connection) = self.provisioner_arguments(provisioner, shared, this)?;
            if config.has_unknown() || connection.as_ref().is_some_and(Value::has_unknown) {
                let error = Diagnostic::error("provisioner-unknown", "Provisioner arguments are not known")
                    .detail("The provisioner refers to an instance that has not been applied yet.")
                    .help("Use `self` for the resource's own attributes.");
                return self.fail(error.at(&provisioner.span));
            }
            let output =
                |line: &str| self.walk.engine.events.emit(&Event::Output { addr: self.addr, provisioner: kind, line });
            let mut failure = None;
            let run = || {
                let result = provision::run(
                    kind,
                    &config.unmarked_deep(),
                    connection.as_ref(),
                    &self.walk.engine.root_dir,
                    config.has_marks() || SECRETS.is_in(&config),
                    &output,
                    &|| self.walk.engine.stop.is_requested(),
                );
                result.map_err(|error| failure = Some(error)).ok().map(|()| this.clone())
            };
            self.activity(Activity::Provision(kind), this, run, |this| this);
            let counts =
                |error: &Diagnostic| provisioner.on_failure == OnFailure::Fail || error.code == provision::INTERRUPTED;
            if let Some(error) = failure.filter(counts) {
                return self.fail(error.or_at(&provisioner.span));
            }
        }
        Some(())
    }
}
