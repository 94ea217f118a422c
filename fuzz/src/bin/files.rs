//! The files that people write: configuration in both syntaxes, variables, the lock file and the CLI's settings.
#![no_main]

use std::sync::Arc;

use libfuzzer_sys::{Corpus, fuzz_target};
use terrane_base::{Diagnostics, SourceFile};
use terrane_config::Config;
use terrane_engine::Engine;
use terrane_eval::evaluate_constant;
use terrane_fuzz::Decoder::{Bytes, Text};
use terrane_fuzz::{check_places, dispatch, is_safe_to_evaluate};
use terrane_provider::testing::TestProviders;
use terrane_syntax::{decode_source, format, parse_file};

fuzz_target!(|input: &[u8]| -> Corpus {
    dispatch(
        input,
        &[
            ("tf", Text(|text| configuration("main.tf", text))),
            ("tf.json", Text(|text| configuration("main.tf.json", text))),
            ("fmt", Text(formatting)),
            ("tfvars", Bytes(|bytes| variables("a.tfvars", bytes))),
            ("tfvars.json", Bytes(|bytes| variables("a.tfvars.json", bytes))),
            ("lock", Text(terrane_install::fuzzing::lock_file)),
            ("tfrc", Bytes(terrane_install::fuzzing::settings)),
        ],
    )
});

/// A form feed starts another file: an override, then a module in `./m`.
fn configuration(name: &str, text: &str) {
    if !is_safe_to_evaluate(text) {
        return;
    }
    let names = [name.to_owned(), name.replace("main", "override"), format!("m/{name}")];
    let files: Vec<_> = names.iter().map(String::as_str).zip(text.split('\u{c}')).collect();
    let found = match Config::from_files(&files) {
        Ok(config) => {
            let engine = terrane_analysis::engine(Arc::new(config), Arc::new(TestProviders::default()));
            Engine { parallelism: 1, ..engine }.validate()
        }
        Err(errors) => errors,
    };
    check_places(found.iter());
}

fn formatting(text: &str) {
    match format(&SourceFile::new("main.tf", text)) {
        Ok(formatted) => _ = format(&SourceFile::new("main.tf", formatted)).expect("formatting keeps a file valid"),
        Err(errors) => check_places(errors.iter()),
    }
}

fn variables(name: &str, bytes: &[u8]) {
    let mut found = Diagnostics::new();
    if let Some(file) = found.keep(decode_source(name, bytes.to_vec())) {
        for attribute in parse_file(&file, &mut found).just_attributes(&mut found) {
            evaluate_constant(&attribute.value, &mut found);
        }
    }
    check_places(found.iter());
}
