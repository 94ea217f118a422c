//! Comparing the parts of two objects.

use terrane_provider::rules;
use terrane_value::{Kind, Path, PathStep, Type, Value};

/// The smallest parts that differ, each as `ignore_changes` would name it.
pub(crate) fn changed(before: &Value, after: &Value) -> Vec<Path> {
    let mut paths = crate::trace::changed_paths(before, after);
    paths.retain(|path| differ(&part(before, path), &part(after, path)));
    for path in &mut paths {
        for position in 0..path.len() {
            let is_map = before.at(&path[..position]).is_some_and(|holder| matches!(holder.ty(), Type::Map(_)));
            if let Some(name) = path[position].name().filter(|_| is_map) {
                path[position] = PathStep::Key(name.clone());
            }
        }
    }
    paths
}

/// A part with the marks of all that it is in; null if there is none.
pub(crate) fn part(value: &Value, path: &Path) -> Value {
    path.iter().fold(value.clone(), |holder, step| match holder.at(std::slice::from_ref(step)) {
        Some(part) => part.clone().with_marks(holder.marks()),
        None if holder.is_unknown() => holder,
        None => Value::null(Type::Dynamic).with_marks(holder.marks()),
    })
}

/// Providers give nulls and empty values for each other. An unknown differs from everything.
pub(crate) fn differ(a: &Value, b: &Value) -> bool {
    let is_blank = |value: &Value| match value.kind() {
        Kind::String(text) => text.is_empty(),
        Kind::Unknown(_) | Kind::Bool(_) | Kind::Number(_) => false,
        _ => value.children().is_empty(),
    };
    let is_same = (is_blank(a) && is_blank(b)) || rules::same(&a.unmarked_deep(), &b.unmarked_deep());
    a.has_unknown() || b.has_unknown() || !is_same
}

/// Whether one path leads into the other.
pub(crate) fn overlap(a: &Path, b: &Path) -> bool {
    a.iter().zip(b.iter()).all(|(a, b)| a == b || (a.name().is_some() && a.name() == b.name()))
}

/// Whether two values differ only as spellings do: in case, white space, a final dot or slash, the layout of JSON, the
/// form of a number or the order of elements.
pub(crate) fn are_alike(a: &Value, b: &Value) -> bool {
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
