//! Files are saved all together or not at all.

use std::fs;

use tempfile::TempDir;
use terrane_base::{Code, Diagnostic};
use terrane_unstick::rewrite::{FileChange, Rewrite};

/// It changes `a.tf` and `c.tf`, and adds `b.tf`.
fn rewrite() -> (TempDir, Rewrite) {
    let folder = TempDir::new().unwrap();
    let file = |(name, before): (&str, Option<&str>)| {
        let path = folder.path().join(name);
        before.map(|text| fs::write(&path, text)).transpose().unwrap();
        (path.display().to_string(), FileChange { before: before.map(String::from), after: "new".into() })
    };
    let files = [("a.tf", Some("old")), ("b.tf", None), ("c.tf", Some("old"))].map(file).into();
    (folder, Rewrite { files })
}

fn contents(folder: &TempDir) -> String {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut files: Vec<_> =
        entries.map(|it| format!("{}={}", it.file_name().display(), fs::read_to_string(it.path()).unwrap())).collect();
    files.sort();
    files.join(" ")
}

#[test]
fn all_are_saved_and_nothing_is_left_beside_them() {
    let (folder, rewrite) = rewrite();
    rewrite.save().unwrap();
    assert_eq!(contents(&folder), "a.tf=new b.tf=new c.tf=new");
}

#[test]
fn a_file_that_changed_or_appeared_since_it_was_read_stops_them_all() {
    for (name, expected) in [("c.tf", "a.tf=old c.tf=bold"), ("b.tf", "a.tf=old b.tf=bold c.tf=old")] {
        let (folder, rewrite) = rewrite();
        fs::write(folder.path().join(name), "bold").unwrap();
        let error = rewrite.save().unwrap_err();
        assert!(error.detail.contains(&format!("{name} has changed since it was read")), "{}", error.detail);
        assert_eq!(contents(&folder), expected);
    }
}

#[test]
fn they_are_put_back_if_the_state_cannot_be_saved() {
    let (folder, rewrite) = rewrite();
    rewrite.save_with(|| Err(Diagnostic::error(Code::Internal, "The store is gone"))).unwrap_err();
    assert_eq!(contents(&folder), "a.tf=old c.tf=old");
}
