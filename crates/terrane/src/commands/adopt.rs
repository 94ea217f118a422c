//! `terrane adopt`. It takes no lock, and changes nothing but `imports.tf`.

use serde_json::json;
use terrane_base::addr::Target;
use terrane_base::{Diagnostic, Diagnostics};
use terrane_unstick::adopt::{self, Adoption, Request, Workspaces};
use terrane_unstick::fix::Workbench;

use crate::backend::Backend;
use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::run::{self, options};
use crate::view;
use crate::view::style::inert;

pub const COMMAND: Command = Command {
    name: "adopt",
    summary: "Find the planned creates that exist already, and write their import blocks",
    operands: "[ADDRESS...]",
    about: "Works out an id for each object that a plan would create, and asks its provider whether it exists. Prints an \
            `import` block for each that does and that matches its block, and says why the others have none. The state \
            is not changed: review the plan, then apply it.",
    example: "terrane adopt\nterrane adopt -write module.network aws_iam_role.deploy",
    flags: &[
        &[
            Flag::switch("write", "Add the import blocks to imports.tf."),
            Flag::switch("allow-updates", "Also adopt objects that an apply would then update in place."),
            Flag::switch("json", "Print the findings as JSON."),
            options::REFRESH,
            flags::STATE,
        ],
        flags::VARIABLES,
        options::WALK,
        // Wrappers pass these to every command that reads the state.
        &[Flag::switch("lock", ""), Flag::value("lock-timeout", "DURATION", "")],
    ],
    run,
};

#[derive(Default)]
struct Report {
    adoption: Adoption,
    blocks: String,
    /// The whole report for people.
    text: String,
    /// The file that the blocks were saved to.
    written: Option<String>,
}

fn run(cx: &Context) -> Outcome {
    let result = look(cx);
    if !cx.args.flag("json") {
        let Report { blocks, text, written, .. } = result?;
        cx.ui.print(inert(&text));
        match written {
            Some(file) => {
                cx.ui.println(format_args!("# Saved to {file}. Review them with `terrane plan`, then apply."))
            }
            None if blocks.is_empty() => {}
            None => cx.ui.println("# Nothing was saved. To add the blocks to imports.tf, add -write."),
        }
        return Ok(Exit::Success);
    }
    let mut errors = Diagnostics::new();
    let Report { adoption, blocks, written, .. } = errors.keep(result).unwrap_or_default();
    let report = json!({
        "format_version": "1.0",
        "resources": view::adopt::to_json(&adoption),
        "import_blocks": blocks,
        "written": written.is_some(),
        "diagnostics": errors.iter().map(view::diagnostics::to_json).collect::<Vec<_>>(),
    });
    cx.ui.println(format_args!("{report:#}"));
    Ok(if errors.has_errors() { Exit::Failure } else { Exit::Success })
}

fn look(cx: &Context) -> Result<Report, Diagnostics> {
    let addresses = cx.args.operands.iter().map(|text| address(text)).collect::<Result<_, _>>()?;
    let request = Request { addresses, allow_updates: cx.args.flag("allow-updates") };
    let (project, options) = run::load(cx, None)?;
    let backend = project.backend()?;
    let (engine, state) = (project.engine(&backend.keys)?, backend.read()?);
    let (bench, workspaces) = (Workbench::new(&engine, &state, &options), workspaces(&backend));
    let adoption = adopt::adopt(&bench, &request)?;
    let mut written = None;
    if cx.args.flag("write") {
        let rewrite = adopt::proposal(&bench, &adoption, workspaces)?.rewrite;
        rewrite.save()?;
        written = rewrite.files.into_keys().next();
    }
    let blocks = adopt::import_blocks(&engine, &adoption.lookups, workspaces);
    Ok(Report { text: view::adopt::render(&adoption, &blocks, &*engine.providers), adoption, blocks, written })
}

/// A store that may not be listed could hold several, and the current workspace is not listed until it has a state.
pub fn workspaces(backend: &Backend) -> Workspaces {
    let is_current = |name: &String| *name == backend.description.workspace;
    if backend.workspaces().is_ok_and(|names| names.iter().all(is_current)) {
        Workspaces::One
    } else {
        Workspaces::Several
    }
}

fn address(text: &str) -> Result<Target, Diagnostic> {
    text.parse::<Target>().map_err(|error| {
        Diagnostic::error("invalid-adopt-address", "Invalid address")
            .detail(format!("{text:?} is not an address: {}.", error.reason))
            .help("A key's quotes must be kept from the shell:\n  terrane adopt 'aws_s3_bucket.logs[\"eu\"]'")
    })
}
