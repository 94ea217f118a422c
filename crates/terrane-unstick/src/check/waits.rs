//! `unknown-settings`, `early-read`, `delayed-read` and `written-file`: where terrane waits, and its peers fail or guess.

use terrane_analysis::{Wait, WaitCause};

use super::{Finding, Rule};

pub(super) fn finding(Wait { cause, span, chain }: Wait) -> Finding {
    let (rule, summary, detail, help) = match &cause {
        WaitCause::Settings { provider } => (
            Rule::UnknownSettings,
            "A provider's settings are not known in a new environment",
            format!(
                "The settings of {provider} need a value that only an apply gives. Terraform and OpenTofu plan without \
                 it, so the provider may fail or fall back on its defaults; terrane may need another round."
            ),
            "Configure the provider from what the configuration knows, or move what uses it to a configuration of its own."
                .to_owned(),
        ),
        WaitCause::EarlyRead { data, maker } => (
            Rule::EarlyRead,
            "A data source is read before its object is created",
            format!(
                "{data} looks up the object of {maker}. Its arguments are known, so it is read during the plan, when a \
                 new environment has no such object. Terraform and OpenTofu fail; terrane needs a second round."
            ),
            format!("Pass on the attributes of {maker} that are needed, in place of the data source."),
        ),
        WaitCause::DelayedRead { call, data, user } => (
            Rule::DelayedRead,
            "A module's depends_on puts off a read",
            format!(
                "Whenever this changes, {data} is read only during the apply. Terraform and OpenTofu then plan to update \
                 or replace {user}, even if the result is the same; terrane waits for the read before it replaces anything."
            ),
            format!("Remove it from the `depends_on` of {call}, and pass one of its attributes to the resources that must wait."),
        ),
        WaitCause::File { function, writer, user } => (
            Rule::WrittenFile,
            "A function reads a file that the apply may write",
            format!(
                "{user} takes this result of {function}(), and {writer} may write the file. Terraform and OpenTofu read \
                 it during the plan, so they fail or take old content; terrane reads it during the apply."
            ),
            format!("Use an attribute of {writer} that has the content or its hash, or read the file with a data source that depends on it."),
        ),
    };
    let diagnostic = rule.diagnostic(summary).detail(detail).at(&span).help(help);
    Finding { chain, ..Finding::new(rule, diagnostic) }
}
