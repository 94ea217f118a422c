//! Every target links and runs. Nothing is fuzzed here, since this build has no coverage counters.

use std::process::Command;

#[test]
fn each_target_runs_an_input() {
    let targets = [
        env!("CARGO_BIN_EXE_expressions"),
        env!("CARGO_BIN_EXE_files"),
        env!("CARGO_BIN_EXE_stored"),
        env!("CARGO_BIN_EXE_wire"),
    ];
    for target in targets {
        let ran = Command::new(target).arg(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")).output().unwrap();
        let said = String::from_utf8_lossy(&ran.stderr);
        assert!(ran.status.success() && said.contains("Executed"), "{target}: {said}");
    }
}
