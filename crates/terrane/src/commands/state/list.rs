//! `terrane state list`.

use terrane_base::addr::Target;

use super::{address, no_state, not_in_state};
use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};

pub const COMMAND: Command = Command {
    name: "state list",
    summary: "List the resources in the state",
    operands: "[ADDRESS...]",
    about: "Lists the resource instances in the state, or those within the given modules and resources.",
    example: "terrane state list module.network",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        state: flags::StateFile,
        id: Option<String> = Flag::value("id", "ID", "List only instances with this `id` attribute."),
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let state = cx.backend(&flags.variables, &flags.state.options())?.read_existing()?.ok_or_else(no_state)?;
    let mut found = Vec::new();
    if cx.args.operands.is_empty() {
        found.extend(state.instances().map(|(addr, _)| addr));
    }
    for text in &cx.args.operands {
        let target = address(text)?;
        let matching = state.matching(&target);
        if matching.is_empty() {
            let summary = match target {
                Target::Module(_) => "Unknown module",
                Target::Resource(_) => "Unknown resource",
                Target::Instance(_) => "Unknown resource instance",
            };
            return Err(not_in_state(summary, text, &state).into());
        }
        found.extend(matching);
    }
    if let Some(id) = flags::non_empty(&flags.id) {
        found.retain(|addr| state.current(addr).and_then(|object| object.id()).is_some_and(|own| own == id));
    }
    cx.ui.print(found.iter().map(|addr| format!("{addr}\n")).collect::<String>());
    Ok(Exit::Success)
}
