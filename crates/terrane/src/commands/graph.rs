//! `terrane graph`.

use terrane_base::{Diagnostic, Diagnostics};
use terrane_state::State;

use crate::backend::Keys;
use crate::cli::{Command, Context, Exit, Flag, Outcome, flags};
use crate::project::{Project, SavedPlanFile};
use crate::run::options::incompatible;
use crate::view;
use crate::view::style::Palette;

pub const COMMAND: Command = Command {
    name: "graph",
    summary: "Print the dependencies between resources",
    operands: "",
    about: "Prints the configuration's resources in Graphviz's DOT language, with an arrow from each to those that it \
            depends on. An arrow that others imply is left out.\n\n\
            With -split, it lists the groups of resources that could live in separate states, their sizes, and the \
            references that would cross between them.",
    example: "terrane graph | dot -Tsvg >graph.svg\nterrane graph -split",
    flags: &[
        &[
            Flag::value("plan", "FILE", "Draw the configuration that this saved plan holds."),
            Flag::switch("split", "List the groups that could live in separate states."),
            Flag::switch("json", "With -split, print the groups as JSON."),
            Flag::value("type", "TYPE", ""),
            Flag::switch("draw-cycles", ""),
        ],
        flags::VARIABLES,
    ],
    run,
};

fn run(cx: &Context) -> Outcome {
    if cx.args.value("type").is_some() || cx.args.flag("draw-cycles") {
        return Err(Diagnostic::error("unsupported", "-type and -draw-cycles are not supported")
            .detail("They draw the peers' internal graphs, which terrane does not have.")
            .help("Leave them out to draw the resources. To see a cycle, with the line behind each step, run:\n  terrane validate")
            .into());
    }
    if cx.args.flag("json") && !cx.args.flag("split") {
        return Err(incompatible("-json needs -split.").into());
    }
    let (project, state) = match cx.args.value("plan") {
        Some(path) => SavedPlanFile::read(cx, path).map(|file| (file.project, Some(file.saved.previous_state)))?,
        None => (Project::load(cx)?, None),
    };
    let engine = project.engine(&Keys::default())?;
    if !cx.args.flag("split") {
        cx.ui.print(view::graph::dot(&engine.dependencies()?));
        return Ok(Exit::Success);
    }
    let split = engine.split(&state.unwrap_or_else(|| state_for_sizes(cx, &project)))?;
    match cx.args.flag("json") {
        true => cx.ui.println(format_args!("{:#}", view::split::to_json(&split))),
        false => cx.ui.print(view::split::render(&split, Palette { color: cx.ui.color })),
    }
    Ok(Exit::Success)
}

/// The groups can be found without the state, as after `init -backend=false`.
fn state_for_sizes(cx: &Context, project: &Project<'_>) -> State {
    project.backend().and_then(|backend| Ok(backend.read()?)).unwrap_or_else(|errors: Diagnostics| {
        let cause = errors.iter().find(|it| it.is_error()).map_or("", |error| &error.summary);
        let warning = Diagnostic::warning("sizes-unknown", "The groups were sized without the state")
            .detail(format!("It cannot be read ({cause}), so each resource counts as one instance."))
            .help("To see why:\n  terrane doctor");
        view::diagnostics_on_stderr(&cx.ui, &[warning]);
        State::default()
    })
}
