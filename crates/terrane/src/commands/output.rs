//! `terrane output`. An output that is asked for by name is printed even if it is sensitive, as in the peers.

use serde_json::json;
use terrane_base::Diagnostic;
use terrane_state::State;
use terrane_value::json::go_escape;
use terrane_value::{Kind, Value};

use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::project::Root;
use crate::secrets;
use crate::view::{self, json::Known};

pub const COMMAND: Command = Command {
    name: "output",
    summary: "Show the root module's outputs",
    operands: "[NAME]",
    about: "Shows the outputs that the state holds, or the one that is named. Sensitive values are hidden in the list, \
            but not when one is named, and not with -json or -raw.",
    example: "terrane output -raw url",
    flags: &[
        &[
            Flag::switch("json", "Print JSON."),
            Flag::switch("raw", "Print one string, number or bool, with no quotes and no line end."),
            Flag::switch("show-sensitive", "Show sensitive values in the list too."),
            flags::STATE,
        ],
        flags::VARIABLES,
    ],
    run,
};

fn run(cx: &Context) -> Outcome {
    let (json, raw, name) = (cx.args.flag("json"), cx.args.flag("raw"), cx.args.operand(0));
    if raw && (json || name.is_none()) {
        let error = Diagnostic::error("usage", "Invalid output format");
        return Err(error.detail("-raw needs the name of one output, and cannot be used with -json.").into());
    }
    let root = Root::load(cx)?;
    let backend = root.backend()?;
    let mut state = backend.read_existing()?.unwrap_or_default();
    if state.outputs.is_empty() && !json {
        let warning = Diagnostic::warning("no-outputs", "No outputs found")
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
            if cx.args.flag("show-sensitive") {
                state.outputs.values_mut().for_each(|output| output.sensitive = false);
            } else {
                secrets::learn_state(&state, &backend.keys);
                secrets::release_outputs(&root.module, state.outputs.iter().map(|(name, it)| (name, &it.value)));
            }
            cx.ui.print(view::state::outputs(&state.outputs));
        }
    }
    Ok(Exit::Success)
}

fn named<'a>(state: &'a State, name: &str) -> Result<&'a Value, Diagnostic> {
    state.outputs.get(name).map(|output| &output.value).ok_or_else(|| {
        Diagnostic::error("output-not-found", format!("Output {name:?} not found"))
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
            Err(Diagnostic::error("output-not-raw", "Unsupported value for raw output")
                .detail(format!("-raw prints strings, numbers and bools, and the output {name:?} is {what}."))
                .help(format!("For any value, run:\n  terrane output -json {name}")))
        }
    }
}
