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
        self.steps.first().map(String::as_str).filter(|_| self.is_text && self.steps.len() == 1)
    }
}

/// The fields whose values differ within each collection, best first: names, then what `block` uses, then any text.
/// A sensitive one is never offered. One that is not known yet is passed over in the elements where it is not.
pub(super) fn telling_fields(collections: &[&[Value]], block: &str) -> Vec<Fields> {
    let Some(first) = collections.iter().find_map(|it| it.first()) else { return Vec::new() };
    let mut fields: Vec<(Path, bool)> = Vec::new();
    first.walk(|path, part| {
        let is_writable = path.iter().all(|step| step.name().is_some_and(|name| is_identifier(name)));
        let is_key = is_writable && !path.is_empty() && matches!(part.kind(), Kind::String(_) | Kind::Number(_));
        fields.extend(is_key.then(|| (path.clone(), part.as_str().is_some())));
        is_writable && path.len() < 2
    });
    let steps = |path: &Path| path.iter().filter_map(|it| it.name()).map(|name| format!(".{name}")).collect::<String>();
    fields.sort_by_cached_key(|(path, is_text)| {
        let steps = steps(path);
        let is_name = ["name", ".key", ".id"].iter().any(|end| steps.to_lowercase().ends_with(end));
        (!is_text, steps != ".name", !is_name, !block.contains(&steps), path.len())
    });
    let singles = fields.iter().map(|it| vec![it]);
    let best = &fields[..fields.len().min(PAIRED)];
    let pairs = best.iter().enumerate().flat_map(|(at, one)| best[at + 1..].iter().map(move |other| vec![one, other]));
    let tells = |chosen: &Vec<&(Path, bool)>| {
        collections.iter().all(|items| {
            let mut seen = HashSet::new();
            items.iter().all(|item| {
                match chosen.iter().map(|(path, _)| plain_at(item, path)).collect::<Option<Vec<_>>>() {
                    Some(key) => key.iter().any(|it| it.is_unknown()) || seen.insert(key),
                    None => false,
                }
            })
        })
    };
    let chosen = singles.filter(tells).take(FIELDS).chain(pairs.filter(tells));
    chosen.map(|it| Fields { steps: it.iter().map(|(path, _)| steps(path)).collect(), is_text: it[0].1 }).collect()
}

/// The part at the path, unless it is null or it or anything around it is marked.
fn plain_at<'v>(item: &'v Value, path: &Path) -> Option<&'v Value> {
    let is_plain = (0..=path.len()).all(|end| item.at(&path[..end]).is_some_and(|it| it.marks().is_empty()));
    item.at(path).filter(|part| is_plain && !part.is_null())
}
