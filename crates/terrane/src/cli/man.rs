//! The man page, made from the command table.

use super::{Command, Flag, flags};
use crate::commands::COMMANDS;

const DESCRIPTION: &str = "terrane plans and applies infrastructure from the same files, providers, state and flags as \
    Terraform and OpenTofu. Where a count or for_each depends on something that does not exist yet, it applies what it \
    can and finishes in a later round.\nFlags take one dash or two, and -name=value or -name value. A switch is turned \
    off with -name=false.";

const EXIT_CODES: [(&str, &str); 5] = [
    ("0", "Success."),
    ("1", "An error, an interrupt, or a refusal of the first plan."),
    ("2", "There are changes (plan -detailed-exitcode, apply -verify) or findings, or fmt cannot parse a file."),
    ("3", "apply: rounds are left, so plan again. fmt -check: files are not formatted."),
    ("11", "terrane crashed, which is a bug."),
];

pub fn page() -> String {
    let options: String = flags::GLOBAL.iter().map(flag).collect();
    let commands: String = COMMANDS.iter().copied().map(command).collect();
    let exit_codes = EXIT_CODES.map(|(code, meaning)| item(code, meaning)).concat();
    format!(
        ".TH TERRANE 1 \"\" \"terrane {}\"\n\
         .SH NAME\nterrane \\- infrastructure as code, in place of Terraform and OpenTofu\n\
         .SH SYNOPSIS\n.B terrane\n[\\-chdir=DIR] COMMAND [flags] [arguments]\n\
         .SH DESCRIPTION\n{}.SH OPTIONS\n{options}.SH COMMANDS\n{commands}.SH EXIT STATUS\n{exit_codes}\
         .SH SEE ALSO\nThe manual, in the docs folder of the release and of the source.\n",
        terrane_base::VERSION,
        paragraphs(DESCRIPTION),
    )
}

fn command(command: &Command) -> String {
    let title = line(format!("{} {}", command.name, command.operands).trim_end());
    let example: String = command.example.lines().map(line).collect();
    let flags: String = command.shown_flags().map(|shown| flag(&shown)).collect();
    format!(".SS {title}{}.PP\n.RS\n.nf\n{example}.fi\n.RE\n{flags}", paragraphs(command.about))
}

fn flag(flag: &Flag) -> String {
    item(&flag.usage(), flag.help)
}

fn item(name: &str, text: &str) -> String {
    format!(".TP\n.B {}{}", line(name), line(text))
}

fn paragraphs(text: &str) -> String {
    text.lines().filter(|text| !text.is_empty()).map(line).collect::<Vec<_>>().join(".PP\n")
}

/// Text that roff neither obeys nor prettifies, so that commands can be copied from the page.
fn line(text: &str) -> String {
    let plain = text.replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq").replace('`', r"\(ga");
    format!("{}{plain}\n", if plain.starts_with('.') { r"\&" } else { "" })
}
