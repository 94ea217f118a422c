//! `terrane completion` and `terrane man-page`, which print the command table for shells and for `man`.

use terrane_base::{Code, Diagnostic};

use crate::cli::{Command, Context, Exit, Handler, Outcome, completion, man};

pub const COMPLETION: Command = Command {
    name: "completion",
    summary: "Print a shell's completion script",
    operands: "SHELL",
    about: "Prints the script with which bash, zsh or fish completes terrane's commands and flags.",
    example: "terrane completion bash >~/.local/share/bash-completion/completions/terrane\n\
              terrane completion fish >~/.config/fish/completions/terrane.fish\n\
              source <(terrane completion zsh)",
    run: &Handler(complete),
};

pub const MAN_PAGE: Command = Command {
    name: "man-page",
    summary: "Print the man page",
    operands: "",
    about: "Prints the help of every command as a man page, in roff.",
    example: "terrane man-page >~/.local/share/man/man1/terrane.1",
    run: &Handler(man_page),
};

fn man_page(cx: &Context, (): &()) -> Outcome {
    cx.ui.print(man::page());
    Ok(Exit::Success)
}

fn complete(cx: &Context, (): &()) -> Outcome {
    let wanted = &cx.args.operands[0];
    let (_, script) = completion::SHELLS.iter().find(|(shell, _)| shell == wanted).ok_or_else(|| {
        Diagnostic::error(Code::UnknownShell, format!("terrane has no completion for {wanted:?}"))
            .help("Name one of bash, zsh and fish.")
    })?;
    cx.ui.print(script());
    Ok(Exit::Success)
}
