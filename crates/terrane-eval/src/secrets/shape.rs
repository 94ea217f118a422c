//! What the look of a text says about whether finding it elsewhere is chance.

/// Shorter texts, such as `1` or `on`, are everywhere. Hiding them would also tell what the secret is.
pub(super) const SHORTEST: usize = 4;
/// A longer text is a file, not a password or a connection string.
pub(super) const LONGEST_SETTING: usize = 512;
const COMMONPLACE: [&str; 4] = ["true", "false", "null", "none"];

/// Whether a copy of the text can be told from any other use of the same characters.
pub(super) fn is_recognizable(text: &str) -> bool {
    let text = text.trim();
    text.len() >= SHORTEST && !COMMONPLACE.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether a text looks like a password or a key, and not like `postgres`, `Enabled`, `us-east-1` or `10.0.0.0/16`.
pub(super) fn is_distinctive(text: &str) -> bool {
    if text.len() >= 20 {
        return true;
    }
    let has_letter = text.contains(char::is_alphabetic);
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let is_words = text.chars().all(|c| c.is_alphabetic() || c == ' ');
    let has_odd_character = text.contains(|c: char| !matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.' | '/' | ':'));
    let capitals = text.bytes().filter(u8::is_ascii_uppercase).count();
    let is_mixed = capitals > 2 && capitals < text.len();
    if text.len() < 8 || !has_letter {
        return false;
    }
    if is_words { is_mixed } else { digits > 2 || has_odd_character }
}

/// Whether one line of a secret is worth hiding alone. Every PEM file has the same first and last.
pub(super) fn is_recognizable_line(line: &str) -> bool {
    is_recognizable(line) && !line.starts_with("-----") && !line.starts_with("#!")
}

/// Whether a text could be the name of an attribute or a block.
pub(super) fn is_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

/// Whether a text is a number too long to be met by chance between letters.
pub(super) fn is_long_number(text: &str) -> bool {
    text.len() >= 6 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a text may well be a piece of a longer word or number.
pub(super) fn may_be_part_of_word(text: &str) -> bool {
    text.len() < 6 || (text.len() < 12 && (is_name(text) || text.bytes().all(|byte| byte.is_ascii_digit())))
}
