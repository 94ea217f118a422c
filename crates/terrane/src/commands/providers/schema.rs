//! `terrane providers schema`.

use terrane_base::{Code, Diagnostic};
use terrane_project::Project;

use crate::cli::{Command, Context, Exit, Handler, Outcome, declare_flags, flags};

pub const COMMAND: Command = Command {
    name: "providers schema",
    summary: "Print the providers' schemas as JSON",
    operands: "",
    about: "Prints every resource type, data source and function of the providers that this directory uses.",
    example: "terrane providers schema -json",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        json: bool = flags::json("Print JSON. Required, as there is no other form."),
        variables: flags::Variables,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    if !flags.json {
        let error = Diagnostic::error(Code::JsonRequired, "The -json flag is required");
        return Err(error
            .detail("Schemas are printed only as JSON.")
            .help("Run:\n  terrane providers schema -json")
            .into());
    }
    let project = Project::load(cx.settings(&flags.variables))?;
    let providers = project.providers()?;
    // The lock file also names the providers that only the state still needs.
    let mut sources: Vec<_> = project.installation.providers(&project.config)?.into_keys().collect();
    sources.extend(project.config.requirements().into_keys().filter(|source| source.is_builtin()));
    let schemas = sources.iter().map(|source| Ok((source.to_string(), providers.schema(source)?)));
    cx.ui.println(terrane_provider::schemas_json(&schemas.collect::<Result<Vec<_>, Diagnostic>>()?)?);
    Ok(Exit::Success)
}
