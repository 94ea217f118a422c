//! The latest results of splats and functions over large collections. Each instance of a block evaluates the same
//! expressions, so without this `element(a[*].id, count.index)` would build the whole list once for each of them.
//!
//! A result is found by its operation and its very inputs, so it holds in any scope and at any time.

use std::cell::RefCell;
use std::collections::VecDeque;

use terrane_value::Value;

/// Enough for the arguments of one instance.
const KEPT: usize = 32;
/// With fewer elements, a collection is quicker made again.
const MANY: usize = 32;
const LARGEST_BYTES: usize = 32 << 20;

struct Entry {
    operation: String,
    inputs: Vec<Value>,
    result: Value,
}

/// Small results are kept apart from large ones, so that a loop of lookups cannot push out the list that it looks in.
/// In each queue, the one last used comes first.
#[derive(Default)]
struct Recent {
    small: VecDeque<Entry>,
    large: VecDeque<Entry>,
}

thread_local! {
    static RECENT: RefCell<Recent> = RefCell::default();
}

/// A collection of many elements, or one that directly holds such.
pub(super) fn is_large(value: &Value) -> bool {
    value.children().len() >= MANY || value.children().iter().any(|it| it.children().len() >= MANY)
}

pub(super) fn recall(operation: &str, inputs: &[Value]) -> Option<Value> {
    RECENT.with_borrow_mut(|Recent { small, large }| {
        [small, large].into_iter().find_map(|recent| {
            let at = recent.iter().position(|it| it.operation == operation && all_same(&it.inputs, inputs))?;
            let entry = recent.remove(at)?;
            let result = entry.result.clone();
            recent.push_front(entry);
            Some(result)
        })
    })
}

pub(super) fn keep(operation: &str, inputs: Vec<Value>, result: &Value) {
    if result.size() <= LARGEST_BYTES {
        RECENT.with_borrow_mut(|Recent { small, large }| {
            let recent = if is_large(result) { large } else { small };
            recent.truncate(KEPT - 1);
            recent.push_front(Entry { operation: operation.to_owned(), inputs, result: result.clone() });
        });
    }
}

fn all_same(kept: &[Value], given: &[Value]) -> bool {
    kept.len() == given.len() && kept.iter().zip(given).all(|(kept, given)| is_same(kept, given))
}

/// Stricter than `==`, which would look at every element and not at what an unknown waits for.
fn is_same(kept: &Value, given: &Value) -> bool {
    let children = kept.children();
    if children.len() >= MANY {
        std::ptr::eq(children, given.children()) && kept.marks() == given.marks()
    } else {
        kept.is_known() && all_same(children, given.children()) && kept == given
    }
}
