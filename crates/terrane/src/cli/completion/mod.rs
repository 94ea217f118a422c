//! Completion scripts for shells, made from the command table. Each shell's fixed part is a template beside this file.

use super::Flag;
use crate::commands::COMMANDS;

type Script = fn() -> String;

pub const SHELLS: [(&str, Script); 3] = [("bash", bash), ("zsh", zsh), ("fish", fish)];

/// What may follow some words of a command's name.
struct Level {
    /// Those words, each after a slash: `/state/list`. It is empty at the start of the line.
    path: String,
    /// Each with its summary.
    commands: Vec<(&'static str, String)>,
    flags: Vec<Flag>,
}

fn levels() -> Vec<Level> {
    let mut levels =
        vec![Level { path: String::new(), commands: super::groups(), flags: super::flags::GLOBAL.to_vec() }];
    let nested = COMMANDS.iter().map(|command| command.name).filter(|name| name.contains(' '));
    for name in super::groups().into_iter().map(|(name, _)| name).chain(nested) {
        let own = COMMANDS.iter().find(|command| command.name == name);
        levels.push(Level {
            path: format!("/{}", name.replace(' ', "/")),
            commands: super::subcommands(name).map(|sub| (&sub.name[name.len() + 1..], sub.summary.into())).collect(),
            flags: own.iter().flat_map(|command| command.shown_flags()).collect(),
        });
    }
    levels
}

/// Fills a template's `@PATHS@` with every level's path, and its `@LEVELS@` with what each level offers.
fn script(template: &str, separator: &str, level: impl Fn(&Level) -> String) -> String {
    let levels = levels();
    let paths: Vec<_> = levels[1..].iter().map(|level| &*level.path).collect();
    let offers: String = levels.iter().map(level).collect();
    template.replace("@PATHS@", &paths.join(separator)).replace("@LEVELS@", offers.trim_end())
}

fn bash() -> String {
    script(include_str!("terrane.bash"), "|", |Level { path, commands, flags }| {
        let commands: Vec<_> = commands.iter().map(|(name, _)| *name).collect();
        let flags: Vec<_> =
            flags.iter().map(|flag| format!("-{}{}", flag.name, if flag.needs_value() { "=" } else { "" })).collect();
        format!("  '{path}') commands='{}' flags='{}' ;;\n", commands.join(" "), flags.join(" "))
    })
}

fn zsh() -> String {
    script(include_str!("terrane.zsh"), "|", |Level { path, commands, flags }| {
        let item = |name: &str, text: &str| format!(" {}", quoted(&format!("{name}:{text}")));
        let commands: String = commands.iter().map(|(name, summary)| item(name, summary)).collect();
        let flag_item = |flag: &Flag| item(&format!("-{}", flag.name), gist(flag));
        let switches: String = flags.iter().filter(|flag| !flag.needs_value()).map(flag_item).collect();
        let valued: String = flags.iter().filter(|flag| flag.needs_value()).map(flag_item).collect();
        format!("  '{path}') commands=({commands} ) switches=({switches} ) valued=({valued} ) ;;\n")
    })
}

fn fish() -> String {
    script(include_str!("terrane.fish"), " ", |Level { path, commands, flags }| {
        let line =
            |offer: String, text| format!("complete -c terrane -n '__terrane_at {path}' {offer} -d {}\n", quoted(text));
        let commands = commands.iter().map(|(name, summary)| line(format!("-f -a {name}"), summary));
        let flags = (flags.iter())
            .map(|flag| line(format!("-o {}{}", flag.name, if flag.needs_value() { " -r" } else { "" }), gist(flag)));
        commands.chain(flags).collect()
    })
}

/// The first sentence of a flag's help.
fn gist(flag: &Flag) -> &'static str {
    flag.help.split(". ").next().unwrap_or_default().trim_end_matches('.')
}

/// In a form that zsh and fish read alike.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
