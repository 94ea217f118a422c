//! Comparing the parts of two objects.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};
use terrane_provider::rules;
use terrane_value::{Kind, Path, PathStep, Type, Value};

/// A collection in which more elements than this change counts as changed as a whole.
const MOST_ELEMENTS: usize = 5;

/// The smallest parts that differ, each as `ignore_changes` would name it.
pub fn changed(before: &Value, after: &Value) -> Vec<Path> {
    let mut paths = smallest_differences(before, after);
    paths.retain(|path| differ(&part(before, path), &part(after, path)));
    for path in &mut paths {
        for position in 0..path.len() {
            let is_map = before.at(&path[..position]).is_some_and(|holder| matches!(holder.ty(), Type::Map(_)));
            if is_map && let Some(name) = path[position].name() {
                path[position] = PathStep::Key(name.clone());
            }
        }
    }
    paths
}

/// The smallest parts that [`differs`] holds for. It does not enter a secret, whose keys are secret too.
pub fn smallest_differences(before: &Value, after: &Value) -> Vec<Path> {
    let mut found = Vec::new();
    if differs(Some(before), Some(after)) {
        add_differences(before, after, &Path::root(), &mut found);
    }
    found
}

fn add_differences(before: &Value, after: &Value, path: &Path, found: &mut Vec<Path>) {
    let steps: Vec<PathStep> = match (before.kind(), after.kind()) {
        _ if !(before.marks() | after.marks()).is_empty() => Vec::new(),
        (Kind::Map(a) | Kind::Object(a), Kind::Map(b) | Kind::Object(b)) => {
            let keys: BTreeSet<_> = a.keys().iter().chain(b.keys()).collect();
            keys.into_iter().cloned().map(PathStep::Attribute).collect()
        }
        (Kind::List(a) | Kind::Tuple(a), Kind::List(b) | Kind::Tuple(b)) if a.len() == b.len() => {
            (0..a.len()).map(PathStep::Index).collect()
        }
        _ => Vec::new(),
    };
    let null = Value::null(Type::Dynamic);
    let mut parts = Vec::new();
    for step in steps {
        let [before, after] = [before, after].map(|value| value.at(std::slice::from_ref(&step)).unwrap_or(&null));
        if differs(Some(before), Some(after)) {
            parts.push((before, after, step));
        }
    }
    if parts.is_empty() || (parts.len() > MOST_ELEMENTS && !path.is_empty()) {
        return found.push(path.clone());
    }
    for (before, after, step) in parts {
        add_differences(before, after, &path.iter().cloned().chain([step]).collect(), found);
    }
}

/// An unknown differs from everything, and a null is the same as nothing.
pub fn differs(before: Option<&Value>, after: Option<&Value>) -> bool {
    let plain = |value: Option<&Value>| value.filter(|value| !value.is_null()).map(Value::unmarked_deep);
    match (plain(before), plain(after)) {
        (Some(before), Some(after)) => after.has_unknown() || !rules::same(&before, &after),
        (before, after) => before.is_some() || after.is_some(),
    }
}

/// A part with the marks of all that it is in; null if there is none.
pub fn part(value: &Value, path: &Path) -> Value {
    path.iter().fold(value.clone(), |holder, step| match holder.at(std::slice::from_ref(step)) {
        Some(part) => part.clone().with_marks(holder.marks()),
        None if holder.is_unknown() => holder,
        None => Value::null(Type::Dynamic).with_marks(holder.marks()),
    })
}

/// Providers give nulls and empty values for each other. An unknown differs from everything.
pub fn differ(a: &Value, b: &Value) -> bool {
    let is_blank = |value: &Value| match value.kind() {
        Kind::String(text) => text.is_empty(),
        Kind::Unknown(_) | Kind::Bool(_) | Kind::Number(_) => false,
        _ => value.children().is_empty(),
    };
    let is_same = (is_blank(a) && is_blank(b)) || rules::same(&a.unmarked_deep(), &b.unmarked_deep());
    a.has_unknown() || b.has_unknown() || !is_same
}

/// Whether one path leads into the other.
pub fn overlap(a: &Path, b: &Path) -> bool {
    a.iter().zip(b.iter()).all(|(a, b)| a == b || (a.name().is_some() && a.name() == b.name()))
}

/// Whether two values differ only as spellings do: in case, white space, a final dot or slash, the layout of JSON, the
/// form of a number or the order of elements.
pub fn are_alike(a: &Value, b: &Value) -> bool {
    plainly(a) == plainly(b)
}

fn plainly(value: &Value) -> String {
    match value.kind() {
        Kind::String(text) => match (text.trim().parse::<terrane_value::Number>(), serde_json::from_str(text)) {
            (Ok(number), _) => number.to_string(),
            (_, Ok(json)) => plain_json(&json),
            _ => text.split_whitespace().collect::<String>().trim_end_matches(['.', '/']).to_lowercase(),
        },
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => unordered(items.iter().map(plainly)),
        Kind::Map(entries) | Kind::Object(entries) => {
            unordered(entries.iter().map(|(key, item)| format!("{}={}", key.to_lowercase(), plainly(item))))
        }
        _ => value.unmarked().to_string(),
    }
}

/// In policy documents, a list of one stands for its element.
fn plain_json(json: &serde_json::Value) -> String {
    match json {
        serde_json::Value::Array(items) if items.len() == 1 => plain_json(&items[0]),
        serde_json::Value::Array(items) => unordered(items.iter().map(plain_json)),
        serde_json::Value::Object(entries) => {
            unordered(entries.iter().map(|(key, item)| format!("{key}={}", plain_json(item))))
        }
        serde_json::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn unordered(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    format!("[{}]", items.join(","))
}

/// A digest that is short enough for the state's notes.
pub fn short_digest(text: impl AsRef<[u8]>) -> String {
    const BYTES: usize = 8;
    hex::encode(&Sha256::digest(text)[..BYTES])
}
