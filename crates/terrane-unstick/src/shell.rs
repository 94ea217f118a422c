//! Writing the commands that a diagnostic suggests.

/// The text as one word of a shell command.
pub(crate) fn word(text: impl ToString) -> String {
    shlex::try_quote(&text.to_string()).unwrap_or_default().into_owned()
}
