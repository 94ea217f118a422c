//! The object that a first plan would give for an instance: its arguments, and unknowns for what is computed.

use terrane_base::Diagnostics;
use terrane_base::addr::BlockAddr;
use terrane_provider::{Block, rules};
use terrane_value::{Origin, Origins, Type, Value};

use super::known::{self, Known};
use terrane_engine::decode::decode_body;
use terrane_engine::graph::NodeId;
use terrane_engine::walk::Subject;

/// `delaying` are the blocks whose creation would delay a read.
pub(super) fn foresee(subject: &Subject<'_>, delaying: &[NodeId]) -> Option<Value> {
    let config = decode_body(&subject.resource.config?.body, subject.schema(), &subject.scope, &mut Diagnostics::new());
    let is_delayed = || {
        !config.origins().is_empty()
            || delaying
                .iter()
                .any(|&other| subject.walk.delays(other, subject.scope.module, &subject.addr.instance.module))
    };
    let is_managed = subject.resource.is_managed();
    let waits = is_managed || is_delayed();
    let known = if is_managed { known::attributes_of(subject.type_name()) } else { Vec::new() };
    let plain = config.unmarked_deep();
    let mut object =
        Filler { block: &subject.resource.addr, config: &plain, waits, known }.object(subject.schema(), &plain, "");
    if subject.type_name() == "terraform_data" {
        // Its id is never null, and its output has the type of its input.
        let (id, input, output) = (object.get("id")?, object.get("input")?, object.get("output")?);
        let output =
            if input.is_null() { input.clone() } else { Value::unknown_from(input.ty().clone(), output.origins()) };
        object = rules::with_members(&object, &[("id", id.clone().refine_not_null()), ("output", output)]);
    }
    Some(subject.marked(&rules::null_write_only(subject.schema(), &object), &config))
}

struct Filler<'s> {
    block: &'s BlockAddr,
    config: &'s Value,
    /// Whether what is computed waits for the apply.
    waits: bool,
    known: Vec<&'static Known>,
}

impl Filler<'_> {
    /// `prefix` is empty, or a path and a dot.
    fn object(&self, schema: &Block, config: &Value, prefix: &str) -> Value {
        if !schema.has_computed() {
            return config.clone();
        }
        let Some(entries) = config.as_entries() else { return config.clone() };
        let members = entries.iter().map(|(name, value)| match (schema.attributes().get(name), schema.nested(name)) {
            (Some(attribute), _) if attribute.computed && value.is_null() => {
                self.computed(value.ty(), &format!("{prefix}{name}"))
            }
            (_, Some(nested)) if !nested.nesting.is_collection() => {
                self.object(&nested.block, value, &format!("{prefix}{name}."))
            }
            (_, Some(nested)) if !value.children().is_empty() => {
                let prefix = format!("{prefix}{name}[*].");
                value.with_children(
                    value.children().iter().map(|element| self.object(&nested.block, element, &prefix)).collect(),
                )
            }
            _ => value.clone(),
        });
        config.with_children(members.collect())
    }

    fn computed(&self, ty: &Type, path: &str) -> Value {
        let is_known = |known: &&&Known| {
            known.needs.iter().all(|name| self.config.get(name).is_none_or(|it| it.origins().is_empty()))
        };
        let mut below = self.known.iter().filter(is_known).filter_map(|known| known.path.strip_prefix(path));
        match (below.find(|rest| rest.is_empty() || rest.starts_with(['.', '['])), ty) {
            _ if !self.waits => Value::unknown(ty.clone()),
            (Some(""), _) => Value::unknown(ty.clone()),
            // Something inside is known, so the plan has elements. One stands for them all.
            (Some(_), Type::List(element)) => {
                Value::list((**element).clone(), [self.computed(element, &format!("{path}[*]"))])
            }
            (Some(_), Type::Set(element)) => {
                Value::set((**element).clone(), [self.computed(element, &format!("{path}[*]"))])
            }
            (Some(_), Type::Object(_)) => Value::object_of(ty, |name, ty| self.computed(ty, &format!("{path}.{name}"))),
            _ => {
                let origin = Origin::Attribute { block: self.block.clone(), path: path.into() };
                Value::unknown_from(ty.clone(), Origins::from(origin))
            }
        }
    }
}
