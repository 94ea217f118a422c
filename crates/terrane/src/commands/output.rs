//! `terrane output`. An output that is asked for by name is printed even if it is sensitive, as in the peers.

use serde_json::json;
use terrane_base::{Code, Diagnostic};
use terrane_project::{Root, secrets};
use terrane_state::State;
use terrane_value::json::go_escape;
use terrane_value::{Kind, Value};

use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags, flags};
use crate::view::{self, json::Known};

pub const COMMAND: Command = Command {
    name: "output",
    summary: "Show the root module's outputs",
    operands: "[NAME]",
    about: "Shows the outputs that the state holds, or the one that is named. Sensitive values are hidden in the list, \
            but not when one is named, and not with -json or -raw.",
    example: "terrane output -raw url",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        json: bool = flags::json("Print JSON."),
        raw: bool = Flag::switch("raw", "Print one string, number or bool, with no quotes and no line end."),
        show_sensitive: bool = Flag::switch("show-sensitive", "Show sensitive values in the list too."),
        state: flags::StateFile,
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let (json, raw, name) = (flags.json, flags.raw, cx.args.operand(0));
    if raw && (json || name.is_none()) {
        let error = Diagnostic::error(Code::Usage, "Invalid output format");
        return Err(error.detail("-raw needs the name of one output, and cannot be used with -json.").into());
    }
    let root = Root::load(cx.settings(&flags.variables))?;
    let backend = root.backend(&flags.state.options())?;
    let mut state = backend.read_existing()?.unwrap_or_default();
    if state.outputs.is_empty() && !json {
        let warning = Diagnostic::warning(Code::NoOutputs, "No outputs found")
            .detail("The state holds no outputs. An output is stored by the first apply after its block is written.");
        let show = if name.is_some() { view::diagnostics_on_stderr } else { view::diagnostics };
        show(&cx.ui, &[warning]);
        return Ok(Exit::Success);
    }
    match name {
        Some(name) if raw => cx.ui.print(bare(name, named(&state, name)?)?),
        Some(name) if json => cx.ui.println(go_escape(&view::json::text(&Known(named(&state, name)?.clone())))),
        Some(name) => cx.ui.println(view::value::format(named(&state, name)?)),
        None if json => {
            let entries = state.outputs.iter().map(|(name, output)| {
                let (sensitive, value) = (output.sensitive, &output.value);
                (name.to_string(), json!({"sensitive": sensitive, "type": value.ty(), "value": Known(value.clone())}))
            });
            cx.ui.println(go_escape(&format!("{:#}", entries.collect::<serde_json::Value>())));
        }
        None => {
            if flags.show_sensitive {
                state.outputs.values_mut().for_each(|output| output.sensitive = false);
            } else {
                backend.learn_secrets(&state);
                secrets::release_outputs(&root.module, state.outputs.iter().map(|(name, it)| (name, &it.value)));
            }
            cx.ui.print(view::state::outputs(&state.outputs));
        }
    }
    Ok(Exit::Success)
}

fn named<'a>(state: &'a State, name: &str) -> Result<&'a Value, Diagnostic> {
    state.outputs.get(name).map(|output| &output.value).ok_or_else(|| {
        Diagnostic::error(Code::OutputNotFound, format!("Output {name:?} not found"))
            .detail("The state holds no such output. One that is null is not stored, and a new one is stored by the next apply.")
            .suggest(name, state.outputs.keys())
    })
}

fn bare(name: &str, value: &Value) -> Result<String, Diagnostic> {
    match value.kind() {
        Kind::String(text) => Ok(text.to_string()),
        Kind::Number(_) | Kind::Bool(_) => Ok(value.to_string()),
        kind => {
            let what = if matches!(kind, Kind::Null) { "null".to_owned() } else { value.ty().friendly_name() };
            Err(Diagnostic::error(Code::OutputNotRaw, "Unsupported value for raw output")
                .detail(format!("-raw prints strings, numbers and bools, and the output {name:?} is {what}."))
                .help(format!("For any value, run:\n  terrane output -json {name}")))
        }
    }
}
