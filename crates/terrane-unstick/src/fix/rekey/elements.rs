//! Finding what tells the elements of a collection apart.

use std::collections::HashSet;

use terrane_base::is_identifier;
use terrane_value::{Kind, Path, Value};

/// How many fields are offered, and how many of the best are also tried two at a time.
const FIELDS: usize = 24;
const PAIRED: usize = 6;

/// One field of each element, or two, that give a key.
pub(super) struct Fields {
    /// As the steps are written: `.name`.
    pub steps: Vec<String>,
    is_text: bool,
}

impl Fields {
    /// The key of the element that `item` stands for.
    pub fn key_of(&self, item: &str) -> String {
        match &self.steps[..] {
            [only] if self.is_text => format!("{item}{only}"),
            [only] => format!("tostring({item}{only})"),
            all => {
                format!("\"{}\"", all.iter().map(|steps| format!("${{{item}{steps}}}")).collect::<Vec<_>>().join("-"))
            }
        }
    }

    /// The steps, if they alone give the key.
    pub fn plain(&self) -> Option<&str> {
        match &self.steps[..] {
            [only] if self.is_text => Some(only),
            _ => None,
        }
    }
}

/// A string or number in an element.
struct Field {
    path: Path,
    is_text: bool,
}

impl Field {
    fn steps(&self) -> String {
        self.path.iter().filter_map(|step| step.name()).map(|name| format!(".{name}")).collect()
    }
}

/// The fields whose values differ within each collection, best first: names, then what `block` uses, then any text.
/// A sensitive one is never offered. One that is not known yet is passed over in the elements where it is not.
pub(super) fn distinguishing_fields(collections: &[&[Value]], block: &str) -> Vec<Fields> {
    let Some(first) = collections.iter().find_map(|it| it.first()) else { return Vec::new() };
    let mut fields = Vec::new();
    first.walk(|path, part| {
        let is_writable = path.iter().all(|step| step.name().is_some_and(|name| is_identifier(name)));
        let is_key = is_writable && !path.is_empty() && matches!(part.kind(), Kind::String(_) | Kind::Number(_));
        if is_key {
            fields.push(Field { path: path.clone(), is_text: part.as_str().is_some() });
        }
        is_writable && path.len() < 2
    });
    fields.sort_by_cached_key(|field| {
        let steps = field.steps();
        let is_name = ["name", ".key", ".id"].iter().any(|end| steps.to_lowercase().ends_with(end));
        (!field.is_text, steps != ".name", !is_name, !block.contains(&steps), field.path.len())
    });
    let mut found = Vec::new();
    let distinguishes = |chosen: &[&Field]| collections.iter().all(|items| are_distinct(items, chosen));
    for field in fields.iter().filter(|field| distinguishes(&[field])).take(FIELDS) {
        found.push(Fields { steps: vec![field.steps()], is_text: field.is_text });
    }
    let best = &fields[..fields.len().min(PAIRED)];
    for (position, one) in best.iter().enumerate() {
        for other in &best[position + 1..] {
            if distinguishes(&[one, other]) {
                found.push(Fields { steps: vec![one.steps(), other.steps()], is_text: one.is_text });
            }
        }
    }
    found
}

fn are_distinct(items: &[Value], fields: &[&Field]) -> bool {
    let mut seen = HashSet::new();
    for item in items {
        let key: Option<Vec<_>> = fields.iter().map(|field| plain_at(item, &field.path)).collect();
        let Some(key) = key else { return false };
        if key.iter().any(|part| part.is_unknown()) {
            continue;
        }
        if !seen.insert(key) {
            return false;
        }
    }
    true
}

/// The part at the path, unless it is null or it or anything around it is marked.
fn plain_at<'v>(item: &'v Value, path: &Path) -> Option<&'v Value> {
    let is_plain = (0..=path.len()).all(|end| item.at(&path[..end]).is_some_and(|it| it.marks().is_empty()));
    item.at(path).filter(|part| is_plain && !part.is_null())
}
