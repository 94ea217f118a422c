//! `terrane state replace-provider`.

use terrane_base::addr::{OPENTOFU_REGISTRY, ProviderConfigAddr, ProviderSource};
use terrane_base::{Code, Diagnostic, plural};
use terrane_project::backend::EditOptions;

use super::{AUTO_APPROVE, BACKUP, edited_files, existing, store};
use crate::cli::{Command, Context, Exit, Handler, Outcome, declare_flags, flags};

pub const COMMAND: Command = Command {
    name: "state replace-provider",
    summary: "Point resources at another provider",
    operands: "FROM TO",
    about: "Changes the provider that the state names for its resources, as after a provider has moved or been forked. \
            A source without a host stands for the public registry that the state names.",
    example: "terrane state replace-provider hashicorp/aws registry.example.com/acme/aws",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        auto_approve: bool = AUTO_APPROVE,
        state: flags::StateFile,
        backup: Option<String> = BACKUP,
        locking: flags::Locking,
        variables: flags::Variables,
        _ignore_remote_version: bool = flags::IGNORE_REMOTE_VERSION,
    }
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let options = flags.locking.options(edited_files(&flags.state, &flags.backup))?;
    let locked = cx.backend(&flags.variables, &options)?.lock_for_edit(COMMAND.name, EditOptions::default())?;
    let mut state = existing(&locked)?;
    let public = state.resources().map(|(_, resource)| &resource.provider.source).find(|source| source.is_public());
    let source = |text: &str| {
        ProviderSource::parse(text, public.map_or(OPENTOFU_REGISTRY, |source| &source.host)).map_err(|error| {
            Diagnostic::error(Code::InvalidProvider, "Invalid provider source").detail(format!("{error}."))
        })
    };
    let (from, to) = (source(&cx.args.operands[0])?, source(&cx.args.operands[1])?);
    let matching = state.resources().filter(|(_, resource)| resource.provider.source == from);
    let matching: Vec<_> = matching.map(|(addr, resource)| (addr.clone(), resource.provider.clone())).collect();
    if matching.is_empty() {
        cx.ui.println("No matching resources found.");
        return Ok(Exit::Success);
    }
    let list: String = matching.iter().map(|(addr, _)| format!("  {addr}\n")).collect();
    let count = plural(matching.len(), "resource");
    cx.ui.println(format_args!("  ~ Updating provider:\n    - {from}\n    + {to}\n\nChanging {count}:\n\n{list}"));
    if !flags.auto_approve && !cx.ui.confirm("Do you want to make these changes?", "Only 'yes' will be accepted.")? {
        cx.ui.println("Cancelled replacing providers.");
        return Ok(Exit::Success);
    }
    for (addr, provider) in matching {
        state.set_provider(&addr, &ProviderConfigAddr { source: to.clone(), ..provider });
    }
    store(cx, &locked, state)?;
    cx.ui.println(format_args!("Successfully replaced provider for {count}."));
    Ok(Exit::Success)
}
