//! `terrane metadata functions`, which editors read for their hints.

use serde_json::{Map, Value as Json, json};
use terrane_base::{Code, Diagnostic};
use terrane_eval::functions::{self, Function, Parameter};

use crate::cli::{Command, Context, Exit, Handler, Outcome, declare_flags, flags};

pub const FUNCTIONS: Command = Command {
    name: "metadata functions",
    summary: "Describe the built-in functions",
    operands: "",
    about: "Prints the parameters and result of every built-in function, under its own name and under core::.",
    example: "terrane metadata functions -json",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        json: bool = flags::json("Print JSON. It is required, since there is no other form."),
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    if !flags.json {
        return Err(Diagnostic::error(Code::JsonRequired, "The -json flag is required")
            .help("Run:\n  terrane metadata functions -json")
            .into());
    }
    let signatures: Map<_, _> = (functions::all().iter().filter(|function| !function.is_console_only()))
        .flat_map(|function| ["", "core::"].map(|prefix| (format!("{prefix}{}", function.name), signature(function))))
        .collect();
    cx.ui.println(json!({ "format_version": "1.0", "function_signatures": signatures }));
    Ok(Exit::Success)
}

fn signature(function: &Function) -> Json {
    let mut signature = json!({ "description": function.description, "return_type": function.return_type });
    let (variadic, fixed): (Vec<_>, Vec<_>) = function.parameters.iter().partition(|parameter| parameter.variadic);
    if !fixed.is_empty() {
        signature["parameters"] = fixed.into_iter().map(parameter).collect();
    }
    if let Some(variadic) = variadic.first() {
        signature["variadic_parameter"] = parameter(variadic);
    }
    signature
}

fn parameter(parameter: &Parameter) -> Json {
    let mut described = json!({ "name": parameter.name, "type": parameter.ty });
    if parameter.nullable {
        described["is_nullable"] = true.into();
    }
    described
}
