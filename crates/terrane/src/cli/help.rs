//! Help text, made from the command table.

use super::{Command, flags, groups, subcommands};

const WIDTH: usize = 80;
const FLAG_COLUMN: usize = 26;

pub fn overview() -> String {
    let commands: String = groups().iter().map(|(name, summary)| row(name, summary, 16)).collect();
    let options: String = flags::GLOBAL.iter().map(|flag| row(&flag.usage(), flag.help, 16)).collect();
    format!(
        "Usage: terrane [-chdir=DIR] COMMAND [flags] [arguments]\n\nCommands:\n{commands}\nGlobal options:\n{options}"
    )
}

pub fn group(name: &str) -> String {
    format!("Usage: terrane [-chdir=DIR] {name} SUBCOMMAND [flags] [arguments]\n{}", subcommand_list(name))
}

pub fn command(command: &Command) -> String {
    let usage = format!("Usage: terrane [-chdir=DIR] {} [flags] {}", command.name, command.operands);
    let about: String = command.about.lines().map(|line| format!("{}\n", wrap("  ", line, 2).trim_end())).collect();
    let example: String = command.example.lines().map(|line| format!("  {line}\n")).collect();
    let flags: String = command.shown_flags().map(|flag| row(&flag.usage(), flag.help, FLAG_COLUMN)).collect();
    format!("{}\n\n{about}\nExample:\n{example}\nFlags:\n{flags}{}", usage.trim_end(), subcommand_list(command.name))
}

fn subcommand_list(group: &str) -> String {
    let rows: String = subcommands(group).map(|sub| row(&sub.name[group.len() + 1..], sub.summary, 20)).collect();
    if rows.is_empty() { rows } else { format!("\nSubcommands:\n{rows}") }
}

/// A name, and its text from `column` on; the text starts on the next line if the name is too long.
fn row(name: &str, text: &str, column: usize) -> String {
    let head = format!("  {name}  ");
    if head.len() > column {
        format!("  {name}\n{}\n", wrap(&" ".repeat(column), text, column))
    } else {
        format!("{}\n", wrap(&format!("{head:column$}"), text, column))
    }
}

fn wrap(head: &str, text: &str, indent: usize) -> String {
    let indent = " ".repeat(indent);
    textwrap::fill(
        text,
        textwrap::Options::new(WIDTH)
            .initial_indent(head)
            .subsequent_indent(&indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
}
