//! The warnings about changes that keep coming back: one for each argument of a block, however many its instances.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use terrane_base::addr::InstanceAddr;
use terrane_base::{Code, Diagnostic, Diagnostics, plural};
use terrane_value::{Path, Value};

use super::Watched;
use super::impure::Call;
use terrane_engine::decode::span_of;
use terrane_engine::graph::{NodeId, ResourceNode};
use terrane_engine::walk::Walk;

/// What the configuration asks for and what the object has.
pub(super) struct Values {
    pub wanted: Value,
    pub now: Value,
}

/// Secret values are left out.
pub(super) enum Cause {
    Spelling(Option<Values>),
    Rewritten(Option<Values>),
    Deleted,
    Impure(Call),
}

struct Recurrence {
    /// The first instance in order of address, which the values are of.
    addr: InstanceAddr,
    path: Path,
    cause: Cause,
    others: usize,
}

/// By block, path and kind of cause.
#[derive(Default)]
pub(super) struct Recurrences(Mutex<BTreeMap<(NodeId, String, &'static str), Recurrence>>);

impl Watched<'_> {
    pub(super) fn comes_back(&self, path: Path, cause: Cause) {
        let key = (self.subject.resource.node, path.to_string(), cause.title());
        let (mut all, addr) = (self.watch.found.0.lock(), self.subject.addr.instance.clone());
        let mut first = Recurrence { addr, path, cause, others: 0 };
        if let Some(earlier) = all.remove(&key) {
            let others = earlier.others + 1;
            first = Recurrence { others, ..if earlier.addr < first.addr { earlier } else { first } };
        }
        all.insert(key, first);
    }
}

impl Recurrences {
    pub fn warnings(&self, walk: &Walk<'_>) -> Diagnostics {
        let all = self.0.lock();
        all.iter().filter_map(|((node, ..), found)| Some(found.warning(walk.graph.resource(*node)?))).collect()
    }
}

impl Cause {
    fn title(&self) -> &'static str {
        match self {
            Self::Spelling(_) => "the provider stores another spelling",
            Self::Rewritten(_) => "something else rewrites it",
            Self::Deleted => "something else deletes or rewrites the object",
            Self::Impure(_) => "the configuration is impure",
        }
    }
}

impl Recurrence {
    fn warning(&self, resource: &ResourceNode<'_>) -> Diagnostic {
        let Self { addr, path, cause, others } = self;
        let argument = resource.config.and_then(|block| span_of(&block.body, &resource.schema.block, path));
        let word = |text: String| shlex::try_quote(&text).unwrap_or_default().into_owned();
        let ignore = format!("\n  terrane fix ignore {} {}", word(resource.addr.to_string()), word(path.to_string()));
        let warning = Diagnostic::warning(Code::ComingBack, format!("A change keeps coming back: {}", cause.title()));
        let mut warning = match cause {
            Cause::Spelling(values) => {
                let (detail, help) = match values {
                    Some(Values { wanted, now }) => {
                        (format!("to {wanted}, but the provider gives it back as {now}"), format!(":\n  {now}"))
                    }
                    None => (
                        "to a sensitive value, but the provider gives it back in another form".to_owned(),
                        ".".to_owned(),
                    ),
                };
                warning
                    .detail(format!("The last apply already set `{path}` of {addr} {detail}."))
                    .help(format!("Write the value as the provider stores it{help}"))
                    .help(format!("Or stop managing it:{ignore}"))
            }
            Cause::Rewritten(values) => {
                let wanted = values.as_ref().map(|it| format!(" to {}", it.wanted)).unwrap_or_default();
                let now = values.as_ref().map(|it| format!(" to {}", it.now)).unwrap_or_default();
                warning
                    .detail(format!(
                        "The last apply already set `{path}` of {addr} back{wanted}, and it has been changed again{now}. \
                         A person, another tool or another resource block manages it too."
                    ))
                    .help(format!("Stop the other writer, or leave the attribute to it:{ignore}"))
            }
            Cause::Deleted => warning
                .detail(format!(
                    "The last apply already made {addr} again, and it is gone once more. Some providers also take an \
                     object for gone when its content has changed."
                ))
                .help("Find what removes it, and stop that. If the object is not meant to last, take its block out."),
            Cause::Impure(Call { function, span }) => warning
                .detail(format!(
                    "`{path}` of {addr} comes from {function}() at {span}, which gives a new result on every run. The \
                     last apply already set it, and every plan will change it again."
                ))
                .label(span, "a new result on every run")
                .help("Take the value from a resource that keeps it, such as time_static or random_uuid.")
                .help(format!("Or keep the value that it has:{ignore}")),
        };
        if *others > 0 {
            warning.detail += &format!(" The same goes for {} of the block.", plural(*others, "other instance"));
        }
        warning.or_at(argument.as_ref()).or_at(resource.span()).about(addr)
    }
}
