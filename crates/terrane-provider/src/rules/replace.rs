//! Which of the paths that a provider says force a replacement really do.

use terrane_value::{Path, PathStep, Value};

use crate::Block;

/// Keeps, in order, the paths whose value changes, is unknown or is write-only; none if there is no prior object.
/// The error is a path that is in neither value, which is the provider's fault.
pub fn replace_paths(block: &Block, prior: &Value, planned: &Value, reported: &[Path]) -> Result<Vec<Path>, Path> {
    if prior.is_null() || planned.is_null() {
        return Ok(Vec::new());
    }
    let mut kept = Vec::new();
    for path in reported {
        let changes = match (follow(prior, path), follow(planned, path)) {
            (None, None) => return Err(path.clone()),
            (Some(before), Some(after)) => after.has_unknown() || !super::same(before, after),
            (Some(only), None) | (None, Some(only)) => !only.is_null(),
        };
        if changes || block.attribute_at(path).is_some_and(|attribute| attribute.write_only) {
            kept.push(path.clone());
        }
    }
    kept.sort_by_cached_key(Path::to_string);
    kept.dedup();
    Ok(kept)
}

/// Any part of an unknown is unknown.
fn follow<'a>(value: &'a Value, path: &[PathStep]) -> Option<&'a Value> {
    path.chunks(1).try_fold(value, |value, step| if value.is_unknown() { Some(value) } else { value.at(step) })
}
