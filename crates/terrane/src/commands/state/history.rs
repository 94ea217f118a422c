//! `terrane state history`.

use serde_json::json;
use terrane_backend::Snapshot;

use super::JSON;
use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, Parsed, declare_flags, flags};
use crate::view::style::inert_line;

pub const COMMAND: Command = Command {
    name: "state history",
    summary: "List earlier snapshots of the state",
    operands: "",
    about: "Lists the snapshots that are kept, newest first, with the command that wrote each.",
    example: "terrane state history",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        limit: Parsed<usize> = Flag::value("limit", "N", "List this many at most; 20 unless given."),
        json: bool = JSON,
        state: flags::StateFile,
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let workspace = cx.backend(&flags.variables, &flags.state.options())?.selected()?;
    let snapshots: Vec<_> = workspace.history()?.take(flags.limit.clone()?.unwrap_or(20)).collect::<Result<_, _>>()?;
    if flags.json {
        let snapshots: Vec<_> = snapshots.iter().map(to_json).collect();
        cx.ui.println(format_args!("{:#}", json!({ "format_version": "1.0", "snapshots": snapshots })));
        return Ok(Exit::Success);
    }
    if !snapshots.is_empty() {
        cx.ui.println(cx.ui.bold(format_args!("{:>6}  {:<20}  {:>7}  WRITTEN BY", "SERIAL", "WHEN", "OBJECTS")));
    }
    for Snapshot { state, when, operation } in &snapshots {
        let when = when.map(|when| format!("{when:.0}")).unwrap_or_default();
        let by = inert_line(operation.as_deref().unwrap_or("(not recorded)"));
        match state {
            Ok(state) => {
                cx.ui.println(format_args!("{:>6}  {when:<20}  {:>7}  {by}", state.serial, state.objects().count()))
            }
            Err(error) => cx.ui.println(format_args!("{:>6}  {when:<20}  {:>7}  {by}: {}", "?", "?", error.summary)),
        }
    }
    if snapshots.len() < 2 && workspace.copies == 0 {
        cx.ui.println("No earlier snapshot is kept. Turn on the store's own versioning, or set TERRANE_HISTORY=20 to keep copies.");
    } else if snapshots.is_empty() {
        cx.ui.println("There is no history yet. It starts when terrane first writes this state.");
    }
    Ok(Exit::Success)
}

fn to_json(Snapshot { state, when, operation }: &Snapshot) -> serde_json::Value {
    let readable = state.as_ref().ok();
    json!({
        "serial": readable.map(|state| state.serial),
        "lineage": readable.map(|state| &state.lineage),
        "objects": readable.map(|state| state.objects().count()),
        "when": when.map(|when| when.to_string()),
        "operation": operation,
        "error": state.as_ref().err().map(|error| &error.summary),
    })
}
