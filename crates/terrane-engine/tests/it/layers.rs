//! The engine's modules import one way, and its core names no feature.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Each may use only those before it.
const CORE: &str = "dag scheduler event stop stand_ins inputs parts repeats decode names plan planfile graph walk \
                    validate applying planning entry rounds";
/// The same, above the core.
const FEATURES: &str = "trace recurrence existing survey rehearsal split archives verify assembly";

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// A module's code, with that of its children and without comments.
fn code_of(module: &str) -> String {
    fn read(path: &Path) -> String {
        if path.is_dir() {
            return path.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect();
        }
        if !path.exists() || path.extension().is_none_or(|it| it != "rs") {
            return String::new();
        }
        let text = fs::read_to_string(path).unwrap();
        text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
    }
    read(&sources().join(module)) + &read(&sources().join(module).with_extension("rs"))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// The module that a name at the crate's root stands for, or comes from.
fn home_of<'a>(name: &'a str, root: &'a str) -> &'a str {
    if CORE.split(' ').chain(FEATURES.split(' ')).any(|module| module == name) {
        return name;
    }
    let mut exports = root.split("pub use ").skip(1);
    let export = exports.find(|export| words(export).any(|word| word == name));
    // All of `plan` is exported.
    export.and_then(|export| words(export).next()).unwrap_or("plan")
}

fn imports<'a>(code: &'a str, root: &'a str) -> BTreeSet<&'a str> {
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        match path.strip_prefix('{') {
            Some(list) => names.extend(list.split('}').next().unwrap().split(',').filter_map(|it| words(it).next())),
            None => names.extend(words(path).next()),
        }
    }
    names.into_iter().map(|name| home_of(name, root)).collect()
}

#[test]
fn each_module_uses_only_those_below_it() {
    let (order, root): (Vec<_>, _) = (CORE.split(' ').chain(FEATURES.split(' ')).collect(), code_of("lib"));
    let declared: BTreeSet<_> = root.split("mod ").skip(1).filter_map(|rest| words(rest).next()).collect();
    assert_eq!(declared, order.iter().copied().collect(), "a module has no place in the order");
    for (level, module) in order.iter().enumerate() {
        let code = code_of(module);
        let upward: Vec<_> = imports(&code, &root).into_iter().filter(|used| !order[..=level].contains(used)).collect();
        assert!(upward.is_empty(), "{module} uses {upward:?}");
    }
    assert!(imports(&code_of("planning"), &root).contains("walk"), "the search for imports is broken");
}

/// A method needs no import, so one that a feature adds to a type of the core would pass the other test.
#[test]
fn the_core_calls_no_method_that_a_feature_adds() {
    let core: String = CORE.split(' ').map(code_of).collect();
    let mut checked = 0;
    for feature in FEATURES.split(' ') {
        for block in code_of(feature).split("\nimpl").skip(1).map(|rest| rest.split("\n}").next().unwrap()) {
            let (header, body) = block.split_once('{').unwrap();
            let is_for = |types: &[&str]| words(header).any(|word| types.contains(&word));
            assert!(!is_for(&["Walk", "Subject", "At", "Planner", "Applier", "Graph"]), "{feature} has impl{header}");
            if !is_for(&["Engine"]) {
                continue;
            }
            for method in body.split("pub fn ").skip(1).filter_map(|rest| words(rest).next()) {
                checked += 1;
                for receiver in ["self", "engine"] {
                    assert!(!core.contains(&format!("{receiver}.{method}(")), "the core calls {feature}'s {method}");
                }
            }
        }
    }
    assert!(checked > 0);
}
