//! `terrane state diff`.

use serde_json::json;
use terrane_base::quote;
use terrane_state::diff::{self, Change, Difference};

use super::{JSON, no_state, read_file, snapshot};
use crate::cli::{Command, Context, Exit, Handler, Outcome, declare_flags, flags};
use crate::view::style::inert_line;

pub const COMMAND: Command = Command {
    name: "state diff",
    summary: "Compare two snapshots of the state",
    operands: "A [B]",
    about: "Lists what changed from A to B, each a serial from the history or a state file. B is the current state \
            unless given. Attributes are named, and their values are not shown.",
    example: "terrane state diff 41",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        json: bool = JSON,
        state: flags::StateFile,
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let workspace = cx.backend(&flags.variables, &flags.state.options())?.selected()?;
    let named =
        |text: &str| text.parse().map_or_else(|_| read_file(text, &workspace), |serial| snapshot(&workspace, serial));
    let old = named(&cx.args.operands[0])?;
    let new = cx.args.operand(1).map_or_else(|| workspace.read()?.ok_or_else(no_state), named)?;
    let differences = diff::between(&old, &new);
    if flags.json {
        let report =
            json!({ "format_version": "1.0", "from": old.serial, "to": new.serial, "differences": differences });
        cx.ui.println(format_args!("{report:#}"));
    } else if differences.is_empty() {
        cx.ui.println(format_args!("Serials {} and {} hold the same objects and outputs.", old.serial, new.serial));
    } else {
        cx.ui.print(format_args!("From serial {} to serial {}:\n\n{}", old.serial, new.serial, lines(&differences)));
    }
    Ok(Exit::Success)
}

pub fn lines<'a>(differences: impl IntoIterator<Item = &'a Difference>) -> String {
    let with_id = |id: &Option<String>| id.as_ref().map(|id| format!(" (id {})", quote(id))).unwrap_or_default();
    let line = |Difference { address, change, .. }: &Difference| match change {
        Change::Added { id } => format!("  + {address}{}", with_id(id)),
        Change::Removed { id } => format!("  - {address}{}", with_id(id)),
        Change::Replaced { old_id, id } => format!("-/+ {address} (id {} -> {})", quote(old_id), quote(id)),
        Change::Changed { what } => format!("  ~ {address}: {}", what.join(", ")),
    };
    differences.into_iter().map(|difference| format!("{}\n", inert_line(&line(difference)))).collect()
}
