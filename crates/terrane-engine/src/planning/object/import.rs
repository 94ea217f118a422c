//! Finding the object that an import names, and the imports that lead where they should not.

use terrane_base::addr::InstanceKey;
use terrane_base::{Code, Diagnostic, Diagnostics, Failed};
use terrane_provider::ImportTarget;

use super::Job;
use super::refresh::store;
use crate::decode::decode_body;
use crate::planning::blocks::Outcome;
use crate::planning::imports::Request;
use crate::walk::stored::DestroyOrder;
use crate::walk::{Client, Prior, stored_instance};
use crate::{Action, Activity, Change, Importing};

/// The object as it is now.
pub(super) fn read(client: &Client<'_>, request: &Request) -> Result<Prior, Failed> {
    let subject = client.subject;
    let target = request.by.as_str().map_or(ImportTarget::Identity(&request.by), ImportTarget::Id);
    let span = request.block.as_ref().map(|block| &block.header);
    let missing = || {
        let error = Diagnostic::error(Code::ImportMissing, "Cannot import non-existent remote object")
            .detail(format!("The provider found no {} for {}.", subject.type_name(), request.by))
            .help(
                "Check the id, and the provider's region, account and endpoint. To create the object instead, remove \
                 the import, or give it a `for_each` that is empty in this environment.",
            );
        subject.fail(error.or_at(span))
    };
    let find = || {
        let mut reply = client.provider.import(subject.type_name(), target);
        for found in &mut reply.diagnostics {
            found.diagnostic = found.diagnostic.clone().or_at(span);
        }
        let found = client.answer(reply)?.into_iter().find(|found| *found.type_name == *subject.type_name());
        let stub = found.map(|found| found.object).filter(|object| !object.value.is_null()).ok_or_else(missing)?;
        let value = subject.marked(&stub.value.unknown_as_null(), &stub.value);
        Ok(Prior::from_provider(stub, value))
    };
    let activity = Activity::Import(request.by.as_str().unwrap_or_default());
    let stub = subject.activity(activity, &subject.schema().null_value(), find, |stub| &stub.value)?;
    let mut prior = client.refresh(&stub)?;
    if prior.value.is_null() {
        return Err(missing());
    }
    // What the configuration keeps secret is as secret in the imported object.
    if let Some(block) = subject.resource.config {
        let config = decode_body(&block.body, subject.schema(), &subject.scope, &mut Diagnostics::new());
        prior.value = subject.marked(&prior.value, &config);
    }
    Ok(prior)
}

/// An import to an address that no block declares is a mistake, unless a block is to be written for it.
pub(super) fn plan_undeclared(job: Job<'_, '_>, outcome: &mut Outcome) -> Result<(), Failed> {
    let Job { planner, subject, .. } = job;
    let Some(request) = planner.imports.request(subject.resource, &subject.addr.instance) else { return Ok(()) };
    let is_allowed = match request.block {
        Some(_) => can_generate(job) && planner.task.options.generate_config,
        // The command takes the user's word for a key that is not known yet.
        None => !planner.walk.expansion.has_final_keys(planner.walk.graph, subject.resource.node),
    };
    if !is_allowed {
        return Err(subject.fail(undeclared(job, &request)));
    }
    let client = Client::new(subject, stored_instance(subject, InstanceKey::None))?;
    let prior = read(&client, &request)?;
    store(subject, &client.instance, &prior, DestroyOrder::default(), outcome)?;
    outcome.change = Some(Box::new(Change {
        importing: Some(Importing { generate_config: true, ..request.importing() }),
        before_identity: prior.identity.clone(),
        after_identity: prior.identity,
        ..Change::new(subject.addr.clone(), client.instance, Action::NoOp, prior.value.clone(), prior.value)
    }));
    Ok(())
}

fn can_generate(Job { subject, .. }: Job<'_, '_>) -> bool {
    let addr = &subject.addr.instance;
    subject.resource.config.is_none() && addr.module.is_root() && addr.key.is_none()
}

fn target_missing() -> Diagnostic {
    Diagnostic::error(Code::ImportTargetMissing, "Configuration for import target does not exist")
}

fn undeclared(job: Job<'_, '_>, request: &Request) -> Diagnostic {
    // Each wrong import asks for a suggestion, so the search for one is bounded.
    const SEARCHED: usize = 200;
    let Job { planner, subject, keys, .. } = job;
    let addr = &subject.addr.instance;
    let declared = keys.instances(planner.walk, subject.resource).take(SEARCHED);
    let vacant = declared.filter(|addr| planner.stored.state.current(addr).is_none());
    let correct = if request.block.is_some() { "Correct the address in `to`" } else { "Correct the address" };
    let help = if subject.resource.config.is_some() {
        format!("{correct}, or add the key to the `count` or `for_each`.")
    } else if can_generate(job) {
        "Add the resource block, or have it written:\n  terrane plan -generate-config-out=generated.tf".into()
    } else {
        format!("{correct}, or add the resource block.")
    };
    let error = target_missing()
        .detail(format!(
            "The configuration declares no {addr}, so the object would be destroyed as soon as it was imported."
        ))
        .suggest(&addr.to_string(), vacant.map(|addr| addr.to_string()))
        .help(help);
    match &request.block {
        Some(block) => {
            error.at(&block.to).help("If the import has been done and the object moved, delete the `import` block.")
        }
        None => error,
    }
}

/// An `import` block asks for the object to be kept, so the loss of its resource block is taken for a slip.
pub(super) fn refuse_finished(Job { planner, subject, .. }: Job<'_, '_>) -> Result<(), Failed> {
    let resource = subject.resource;
    if !planner.task.purpose.is_normal_plan() || resource.config.is_some() || resource.removed.is_some() {
        return Ok(());
    }
    let request = planner.imports.request(resource, &subject.addr.instance);
    let Some(block) = request.and_then(|request| request.block) else { return Ok(()) };
    let detail = format!("The configuration no longer declares {}, so it would be destroyed.", subject.addr);
    let help = "The import has been done, so delete the `import` block. After that, if the resource was only \
                renamed:\n  terrane fix moves";
    Err(subject.fail(target_missing().detail(detail).at(&block.to).help(help)))
}
