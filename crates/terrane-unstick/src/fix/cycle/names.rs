//! Names for new rule resources, such as `db_from_app` and `app_to_anywhere`.

use std::collections::HashSet;

use terrane_base::addr::{Resource, ResourceMode};
use terrane_eval::references;
use terrane_syntax::Expr;

use super::inline::{Direction, Group};

/// Those given so far, with their module's directory.
#[derive(Default)]
pub(super) struct Names(HashSet<(String, Resource)>);

impl Names {
    /// A second rule for one peer is told apart by its port, and any more by a number.
    pub fn fresh(&mut self, group: &Group<'_>, direction: Direction, peer: &str, port: &Expr) -> Resource {
        let way = if direction == Direction::Ingress { "from" } else { "to" };
        let stem = format!("{}_{way}_{peer}", group.block.addr.name);
        let with_port = port.span().text().parse::<u16>().ok().map(|port| format!("{stem}_{port}"));
        let mut candidates = [stem.clone()].into_iter().chain(with_port);
        let mut number = 1;
        loop {
            let name = candidates.next().unwrap_or_else(|| {
                number += 1;
                format!("{stem}_{number}")
            });
            let resource = Resource::new(ResourceMode::Managed, direction.rule_type(), name);
            if group.module.resources.contains_key(&resource) {
                continue;
            }
            let is_free = self.0.insert((group.module.dir.clone(), resource.clone()));
            if is_free {
                return resource;
            }
        }
    }
}

/// What a source is called in the configuration, or its literal text as a word.
pub(super) fn peer(source: &Expr) -> Option<String> {
    if let Some(text) = source.as_string() {
        let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        return Some(match &**text {
            "0.0.0.0/0" => "anywhere".to_owned(),
            "::/0" => "anywhere_ipv6".to_owned(),
            _ => words.join("_"),
        });
    }
    let found = references(source);
    let reference = found.traversals.first()?;
    let position = match (&*reference.root, reference.attribute(0).map(|name| &**name)) {
        ("data", _) | (_, Some("value")) => 1,
        (_, Some("key" | "index")) => return None,
        _ => 0,
    };
    reference.attribute(position).map(ToString::to_string)
}
