//! The description of a command and its flags, from which parsing and help both come.

use super::{Context, Outcome};

pub struct Command {
    /// The words that select it: `plan`, `state list`.
    pub name: &'static str,
    /// One line, with no full stop, for the list of commands.
    pub summary: &'static str,
    /// The arguments after the flags, which also sets how many are accepted: `ADDRESS ID`, `[FILE]`, `[PATH...]`.
    pub operands: &'static str,
    /// Paragraphs for `-help`, wrapped when shown.
    pub about: &'static str,
    /// Whole command lines, one a line.
    pub example: &'static str,
    /// Groups of flags, so that commands can share them. Every command also takes `-no-color`.
    pub flags: &'static [&'static [Flag]],
    pub run: fn(&Context) -> Outcome,
}

impl Command {
    /// The first word of the name.
    pub fn group(&self) -> &'static str {
        self.name.split(' ').next().unwrap_or(self.name)
    }

    pub fn all_flags(&self) -> impl Iterator<Item = &'static Flag> + Clone + use<> {
        self.flags.iter().copied().flatten().chain([&super::flags::NO_COLOR])
    }

    pub(super) fn shown_flags(&self) -> impl Iterator<Item = &'static Flag> + use<> {
        self.all_flags().filter(|flag| !flag.help.is_empty())
    }

    /// The least and the most operands.
    pub(super) fn arity(&self) -> (usize, usize) {
        let names = self.operands.split_whitespace();
        let least = names.clone().take_while(|name| !name.starts_with('[')).count();
        (least, if self.operands.contains("...") { usize::MAX } else { names.count() })
    }
}

pub struct Flag {
    /// Without its dash.
    pub name: &'static str,
    /// What help calls its value; a switch has none.
    pub placeholder: Option<&'static str>,
    /// Whether it may also be given alone, as a switch is.
    pub is_value_optional: bool,
    /// One or two sentences. A flag with none is left out of help.
    pub help: &'static str,
}

impl Flag {
    /// `-name`, `-name=true` or `-name=false`.
    pub const fn switch(name: &'static str, help: &'static str) -> Self {
        Self { name, placeholder: None, is_value_optional: false, help }
    }

    /// `-name=VALUE` or `-name VALUE`, any number of times.
    pub const fn value(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        Self { name, placeholder: Some(placeholder), is_value_optional: false, help }
    }

    /// `-name=VALUE`, or `-name` for the value `true`.
    pub const fn optional(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        Self { is_value_optional: true, ..Self::value(name, placeholder, help) }
    }

    pub(super) fn needs_value(&self) -> bool {
        self.placeholder.is_some() && !self.is_value_optional
    }

    /// How it is written, for help.
    pub(super) fn usage(&self) -> String {
        match self.placeholder {
            Some(placeholder) if self.is_value_optional => format!("-{}[={placeholder}]", self.name),
            Some(placeholder) => format!("-{}={placeholder}", self.name),
            None => format!("-{}", self.name),
        }
    }
}
