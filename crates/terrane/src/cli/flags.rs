//! Flags that several commands share.

use super::Flag;

/// Those that go before the command's name.
pub const GLOBAL: &[Flag] = &[
    Flag::value("chdir", "DIR", "Work in another directory"),
    Flag::switch("help", "Show this help, or a command's"),
    Flag::switch("version", "The same as `terrane version`"),
];

pub const NO_COLOR: Flag = Flag::switch("no-color", "Print no colour.");

pub const INPUT: Flag = Flag::switch("input", "With -input=false, fail rather than ask a question.");

pub const COMPACT_WARNINGS: Flag = Flag::switch("compact-warnings", "Show only the summary of each warning.");

pub const VARIABLES: &[Flag] = &[
    Flag::value("var", "NAME=VALUE", "Set a variable of the root module. May be repeated."),
    Flag::value("var-file", "FILE", "Set variables from a file. May be repeated."),
];

pub const LOCKING: &[Flag] = &[
    Flag::switch("lock", "With -lock=false, do not lock the state. Unsafe if others may run at the same time."),
    Flag::value("lock-timeout", "DURATION", "Wait this long for the state lock, as in 30s or 5m."),
];

pub const STATE: Flag = Flag::value("state", "FILE", "Read the state from this file (local backend only).");

pub const STATE_FILES: &[Flag] = &[
    STATE,
    Flag::value("state-out", "FILE", "Write the state to this file (local backend only)."),
    Flag::value("backup", "FILE", "Keep the previous state in this file, or nowhere if `-` (local backend only)."),
];

/// The peers' flags that terrane lacks on some or all commands, each with what to do in its place.
pub const REFUSED: &[(&str, &str)] = &[
    ("cloud-run", "Tests run on this machine only."),
    ("config", "Use -chdir to work in another directory."),
    ("consolidate-errors", "Repeated messages are always folded into one. -json lists each."),
    ("consolidate-warnings", "Repeated messages are always folded into one. -json lists each."),
    ("deprecation", "Deprecation warnings are always shown. -compact-warnings shortens them."),
    ("invoke", "Action blocks are not supported."),
    ("query", "List blocks and .tfquery.hcl files are not supported."),
    ("show-sensitive", "To read a sensitive value, use `terrane output NAME` or `terrane show -json`."),
];
