//! `terrane state pull`.

use terrane_project::StateOptions;

use crate::cli::{Command, Context, Exit, Handler, Outcome, flags};

pub const COMMAND: Command = Command {
    name: "state pull",
    summary: "Print the state file",
    operands: "",
    about: "Prints the state as JSON, decrypted and with its secrets. Prints nothing if there is no state yet.",
    example: "terrane state pull >copy.json",
    run: &Handler(run),
};

fn run(cx: &Context, variables: &flags::Variables) -> Outcome {
    if let Some(state) = cx.backend(variables, &StateOptions::default())?.read_existing()? {
        cx.ui.write(&terrane_state::file::encode(&state)?);
    }
    Ok(Exit::Success)
}
