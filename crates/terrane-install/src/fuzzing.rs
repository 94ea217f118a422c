//! Ways in to private parsers, for the targets in `fuzz/`. Each panics if what it reads breaks a promise.

use std::path::Path;

use terrane_base::SourceFile;
use terrane_base::addr::OPENTOFU_REGISTRY;

use crate::modules::source::Source;
use crate::{LOCK_FILE, Lock, Settings};

pub fn lock_file(text: &str) {
    if let Ok(lock) = Lock::parse(&SourceFile::new(LOCK_FILE, text)) {
        assert_eq!(Lock::parse(&SourceFile::new(LOCK_FILE, lock.to_string())).ok(), Some(lock));
    }
}

pub fn settings(bytes: &[u8]) {
    _ = Settings::default().add(Path::new("settings"), bytes);
}

pub fn module_source(text: &str) {
    let Ok(source) = Source::parse(text, OPENTOFU_REGISTRY) else { return };
    _ = Source::parse(&source.to_string(), OPENTOFU_REGISTRY);
    if let Source::Remote(package, directory) = source {
        assert!(directory.split('/').all(|part| part != ".."), "{directory} leaves the package");
        _ = (package.getter(), package.host_and_path(), package.shown(), package.url_without(&["ref"]));
    }
}
