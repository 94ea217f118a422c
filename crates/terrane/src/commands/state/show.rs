//! `terrane state show`.

use terrane_base::addr::InstanceAddr;
use terrane_project::Root;

use super::{address, no_state, not_in_state};
use crate::cli::{Command, Context, Exit, Handler, Outcome, declare_flags, flags};
use crate::view::{self, style::Palette};

pub const COMMAND: Command = Command {
    name: "state show",
    summary: "Show one resource instance",
    operands: "ADDRESS",
    about: "Shows the attributes that the state holds for one instance, with sensitive ones hidden.",
    example: "terrane state show 'aws_instance.web[0]'",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        state: flags::StateFile,
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let text = &cx.args.operands[0];
    let addr: InstanceAddr = address(text)?;
    let root = Root::load(cx.settings(&flags.variables))?;
    let backend = root.backend(&flags.state.options())?;
    let state = backend.read_existing()?.ok_or_else(no_state)?;
    backend.learn_secrets(&state);
    let found = state.instance(&addr).zip(state.provider(&addr));
    let (instance, provider) =
        found.ok_or_else(|| not_in_state("No instance found for the given address", text, &state))?;
    let providers = root.providers_for_state()?;
    cx.ui.print(view::state::instance(
        &addr,
        instance,
        &provider.config.source,
        &*providers,
        Palette { color: cx.ui.color },
    )?);
    Ok(Exit::Success)
}
