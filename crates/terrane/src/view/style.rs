//! Colour, and the rule that keeps users' text from driving the terminal or showing a secret.

use std::borrow::Cow;
use std::fmt::{self, Display};

use terrane_eval::SECRETS;

/// Whether output is coloured. Everything reads the same without.
#[derive(Clone, Copy, Debug, Default)]
pub struct Palette {
    pub color: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Ink {
    Bold,
    BoldCyan,
    BoldGreen,
    BoldRed,
    BoldYellow,
    Cyan,
    Green,
    Grey,
    Red,
    Yellow,
}

impl Ink {
    fn code(self) -> &'static str {
        match self {
            Self::Bold => "1",
            Self::BoldCyan => "1;36",
            Self::BoldGreen => "1;32",
            Self::BoldRed => "1;31",
            Self::BoldYellow => "1;33",
            Self::Cyan => "36",
            Self::Green => "32",
            Self::Grey => "90",
            Self::Red => "31",
            Self::Yellow => "33",
        }
    }
}

impl Palette {
    pub fn paint(self, ink: Ink, text: impl Display) -> impl Display {
        fmt::from_fn(move |f| if self.color { write!(f, "\x1b[{}m{text}\x1b[0m", ink.code()) } else { text.fmt(f) })
    }
}

/// Whether a terminal would act on the character, or reorder the text around it.
fn drives_terminal(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with its secrets hidden and its control characters spelt out.
pub fn inert(text: &str) -> Cow<'_, str> {
    match SECRETS.hide(text) {
        Cow::Borrowed(text) => spelt_out(text),
        Cow::Owned(text) => spelt_out(&text).into_owned().into(),
    }
}

/// The text with its control characters spelt out, for a value that is known to be fit to show. Tabs and line ends stay.
pub fn spelt_out(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(drives_terminal) {
        return text.into();
    }
    let spelt = |c: char| if drives_terminal(c) { c.escape_default().to_string() } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(spelt).collect()
}

/// As [`inert`], for text that must stay on one line.
pub fn inert_line(text: &str) -> Cow<'_, str> {
    match inert(text) {
        text if text.contains('\n') => text.replace('\n', "\\n").into(),
        text => text,
    }
}

/// `write!` to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write as _;
        _ = write!($out, $($format)*);
    }};
}
pub(crate) use put;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(inert("a\x1b[2J\r\n\tb\r\u{9b}\u{202e}"), "a\\u{1b}[2J\n\tb\\r\\u{9b}\\u{202e}");
        assert_eq!(inert_line("a\nb"), "a\\nb");
    }
}
