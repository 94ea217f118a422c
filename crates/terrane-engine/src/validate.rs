//! Validation: the walk with every variable unknown, in which a resource's schema answers for it.

use terrane_base::addr::{InstanceAddr, InstanceKey};
use terrane_base::{Diagnostic, Diagnostics};
use terrane_config::{IgnoreChanges, ImportId, Repetition, ResourceBlock};
use terrane_state::State;
use terrane_value::{Marks, Origins, PathStep, Type, Value};

use crate::graph::{Graph, Kind, NodeId, ResourceNode};
use crate::scheduler::{self, Progress, Work};
use crate::walk::{Each, Settings, Stage, Subject, UnknownKeys, Walk, dotted_key};
use crate::{Engine, Event, Inputs, Phase};

impl Engine {
    pub(crate) fn validate_graph(&self, graph: &Graph<'_>) -> Diagnostics {
        self.events.emit(&Event::Phase(Phase::Validate));
        let settings = Settings {
            stage: Stage::Validate,
            unknown_keys: UnknownKeys::Defer,
            inputs: &Inputs::new(),
            state: &State::default(),
            timestamp: "",
            impure_unknown: true,
            conditions_warn: false,
        };
        let walk = Walk::new(self, graph, settings);
        scheduler::run(&graph.dag, self.parallelism, &Validator(&walk));
        walk.take_diagnostics()
    }
}

struct Validator<'w, 'a>(&'w Walk<'a>);

impl Work for Validator<'_, '_> {
    type Batch = ();

    /// A node with an error gives unknowns, so the walk goes on and finds the other errors too.
    fn start(&self, node: NodeId) -> Progress<()> {
        let walk = self.0;
        match &walk.graph.nodes[node].kind {
            Kind::Resource(resource) => _ = resource.config.and_then(|block| self.resource(node, resource, block)),
            Kind::Import(import) => {
                let mut found = Diagnostics::new();
                let each = Each::placeholder(
                    &import.for_each.clone().map_or(Repetition::Single, Repetition::ForEach),
                    &Origins::none(),
                );
                let (ImportId::Id(id) | ImportId::Identity(id)) = &import.id;
                import.for_each.iter().for_each(|expr| _ = walk.at(node, 0).value(expr, &mut found));
                import
                    .to
                    .keys()
                    .chain([id])
                    .for_each(|expr| _ = walk.at(node, 0).with_each(&each).value(expr, &mut found));
                walk.report(found);
            }
            Kind::Entry => return Progress::Done(walk.visit(node)),
            _ => _ = walk.visit(node),
        }
        Progress::Done(true)
    }
}

impl<'a> Validator<'_, 'a> {
    fn resource(&self, node: NodeId, resource: &ResourceNode<'a>, block: &ResourceBlock) -> Option<()> {
        let walk = self.0;
        let marks =
            if resource.mode() == terrane_base::addr::ResourceMode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
        walk.set(node, 0, Value::dynamic().with_marks(marks));
        let addr = InstanceAddr {
            module: resource.addr.module.unkeyed(),
            resource: block.addr.clone(),
            key: InstanceKey::None,
        }
        .current();
        let each = Each::placeholder(&block.repetition, &Origins::none());
        let subject = walk.subject((node, resource), Some(0), &addr, &each);
        subject.checked(|found| walk.at(node, 0).keys(&block.repetition, found));
        if let Some(config) = subject.config() {
            match walk.engine.providers.shared(&subject.source()) {
                Ok(provider) => _ = subject.validate(&*provider, &config.unmarked_deep()),
                Err(error) => subject.note(error),
            }
        }
        let this = Value::unknown(subject.schema().ty().clone());
        subject.conditions(None);
        subject.conditions(Some(&this));
        subject.meta();
        check_ignored(&subject, block);
        for provisioner in &block.provisioners {
            subject.provisioner_arguments(provisioner, block.connection.as_ref(), &this);
            if let Err(error) = subject.connection_kind(provisioner) {
                subject.note(error.excused("A plan that would run the provisioner fails."));
            }
        }
        walk.report(subject.diagnostics.take()).then_some(())
    }
}

fn check_ignored(subject: &Subject<'_, '_>, block: &ResourceBlock) {
    let IgnoreChanges::Paths(paths) = &block.lifecycle.ignore_changes else { return };
    for path in paths {
        if let Err(error) = follow(subject.schema().ty(), &path.value) {
            subject.note(error.at(&path.span));
        } else if let Some(key) = dotted_key(subject.schema().ty(), &path.value) {
            let warning = Diagnostic::warning("ineffective-ignore", "Ineffective ignore_changes element")
                .detail("A map's key that is written with a dot is not ignored, here as in Terraform and OpenTofu.")
                .help(format!("Write [\"{key}\"] in the place of .{key}"));
            subject.note(warning.at(&path.span));
        } else if subject.schema().attribute_at(&path.value).is_some_and(|attribute| !attribute.is_configurable()) {
            let warning = Diagnostic::warning("redundant-ignore", "Redundant ignore_changes element")
                .detail(format!("Only the provider sets `{}`, so there is no configured value to ignore.", path.value))
                .help("Remove it from `ignore_changes`.");
            subject.note(warning.at(&path.span));
        }
    }
}

fn follow(ty: &Type, path: &[PathStep]) -> Result<(), Diagnostic> {
    let Some((step, rest)) = path.split_first() else { return Ok(()) };
    match (ty, step) {
        (Type::Object(object), PathStep::Attribute(name) | PathStep::Key(name)) => match object.get(name) {
            Some(ty) => follow(ty, rest),
            None => Err(Diagnostic::error("unsupported-attribute", "Unsupported attribute")
                .detail(format!("There is no argument or nested block named \"{name}\" to ignore."))
                .suggest(name, object.attributes().keys())),
        },
        (Type::Map(element), _) | (Type::List(element), PathStep::Index(_) | PathStep::Key(_)) => follow(element, rest),
        (Type::Dynamic | Type::Tuple(_), _) => Ok(()),
        _ => Err(Diagnostic::error("invalid-traversal", "Invalid index")
            .detail(format!("`{step}` leads nowhere in a {}.", ty.friendly_name()))
            .help("Ignore the argument or block as a whole.")),
    }
}
