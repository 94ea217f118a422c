//! `terrane validate`.

use serde_json::json;
use terrane_base::Diagnostics;
use terrane_engine::Engine;

use crate::backend::Keys;
use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::project::Project;
use crate::{install, view};

pub const COMMAND: Command = Command {
    name: "validate",
    summary: "Check that the configuration is valid",
    operands: "[DIR]",
    about: "Checks syntax, references, types and each provider's rules, for any values of the variables. It needs \
            the modules and providers installed, but no state, credentials or network.",
    example: "terrane init -backend=false && terrane validate",
    flags: &[
        &[Flag::switch("json", "Print the result as JSON."), Flag::switch("no-tests", "Do not check test files.")],
        flags::VARIABLES,
        &[install::TEST_DIRECTORY, flags::COMPACT_WARNINGS],
    ],
    run,
};

fn run(cx: &Context) -> Outcome {
    let diagnostics = validate(cx).unwrap_or_else(|errors| errors);
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    if cx.args.flag("json") {
        let report = json!({
            "format_version": "1.0",
            "valid": errors == 0,
            "error_count": errors,
            "warning_count": diagnostics.len() - errors,
            "diagnostics": diagnostics.iter().map(view::diagnostics::to_json).collect::<Vec<_>>(),
        });
        cx.ui.println(format_args!("{report:#}"));
    } else {
        view::diagnostics(&cx.ui, &diagnostics);
        let success = cx.ui.bold("Success!");
        if diagnostics.is_empty() {
            cx.ui.println(format_args!("{success} The configuration is valid."));
        } else if errors == 0 {
            cx.ui.println(format_args!("\n{success} The configuration is valid, but see the warnings above."));
        }
    }
    Ok(if errors == 0 { Exit::Success } else { Exit::Failure })
}

fn validate(cx: &Context) -> Result<Diagnostics, Diagnostics> {
    if let Some(directory) = cx.args.operand(0) {
        crate::cli::change_directory(directory)?;
    }
    let mut project = Project::load(cx)?;
    let engine = project.engine(&Keys::default())?;
    let mut found = engine.validate();
    let suite = if cx.args.flag("no-tests") { None } else { found.keep(project.suite()) };
    for helper in suite.iter().flat_map(|suite| suite.helpers()) {
        let mut own = Diagnostics::new();
        helper.check_as_called(&mut own);
        if !own.has_errors() {
            own.extend(Engine { config: helper.clone(), ..engine.clone() }.validate());
        }
        found.extend(own);
    }
    found.tidy();
    Ok(project.take_warnings().into_iter().chain(found).collect())
}
