//! `terrane state list`.

use terrane_base::addr::{InstanceAddr, Pattern, Selector, Target};
use terrane_state::State;

use super::{address, no_state, not_in_state};
use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};

pub const COMMAND: Command = Command {
    name: "state list",
    summary: "List the resources in the state",
    operands: "[ADDRESS...]",
    about: "Lists the resource instances in the state, or those within the given modules and resources. A `*` \
            in a name or key is a wildcard.",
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
        let selector = address(text)?;
        let matching = match &selector {
            Selector::Address(target) => state.matching(target),
            Selector::Pattern(pattern) => matching(&state, pattern.clone()),
        };
        if matching.is_empty() {
            let summary = match selector {
                Selector::Address(Target::Module(_)) => "Unknown module",
                Selector::Pattern(pattern) if pattern.mode().is_none() => "Unknown module",
                Selector::Address(Target::Instance(_)) => "Unknown resource instance",
                _ => "Unknown resource",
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

fn matching(state: &State, mut pattern: Pattern) -> Vec<InstanceAddr> {
    let mut all: Vec<_> = state.instances().map(|(addr, _)| addr).collect();
    all.iter().for_each(|addr| pattern.notice(addr));
    all.retain(|addr| pattern.contains(addr));
    all
}
