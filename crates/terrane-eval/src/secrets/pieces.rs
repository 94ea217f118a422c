//! The pieces of a secret document or connection string that are secrets themselves.
//!
//! A configuration takes them out with `jsondecode`, `regex` or `split` and stores them alone. A command that only
//! reads the state never sees that call, so it must tell them from the secret's own form.

use terrane_value::{Kind, json};

use super::{encodings, shape, text_of};

/// The endings of names whose value is a secret, however ordinary it looks.
const PASSWORDS: [&str; 4] = ["password", "passwd", "passphrase", "pwd"];
/// The endings of names whose value may also be only the name of a secret.
const KEYS: [&str; 7] = ["secret", "token", "apikey", "accesskey", "accountkey", "privatekey", "secretkey"];

pub(super) fn of(secret: &str) -> Vec<String> {
    let mut pieces = of_plain(secret);
    if let Some(decoded) = encodings::decoded(secret).filter(|decoded| shape::is_distinctive(decoded)) {
        pieces.extend(of_plain(&decoded));
        pieces.push(decoded);
    }
    pieces
}

fn of_plain(secret: &str) -> Vec<String> {
    let mut pieces = fields(secret);
    pieces.extend(secret.split("://").skip(1).filter_map(url_password).map(str::to_owned));
    for (at, _) in secret.match_indices(['=', ':']) {
        pieces.extend(credential(&secret[..at], &secret[at + 1..]).map(str::to_owned));
    }
    // A script's `$NAME` only says where the secret is.
    pieces.retain(|piece| shape::is_recognizable(piece) && !is_reference(piece));
    pieces
}

/// A JSON object's own fields count as those of a sensitive map do. Deeper ones are mostly settings, as in a policy.
fn fields(secret: &str) -> Vec<String> {
    if !secret.trim_start().starts_with('{') {
        return Vec::new();
    }
    let Ok(document) = json::decode_plain(secret) else { return Vec::new() };
    let Kind::Object(entries) = document.kind() else { return Vec::new() };
    let mut fields = Vec::new();
    for (name, value) in entries {
        let Some(text) = text_of(value) else { continue };
        if shape::is_distinctive(&text) || ends_in(name, &PASSWORDS) {
            fields.push(text.into_owned());
        }
    }
    fields
}

/// `rest` is what follows a URL's scheme.
fn url_password(rest: &str) -> Option<&str> {
    let authority = rest.split(|c: char| c.is_whitespace() || matches!(c, '/' | '"')).next()?;
    let (user_and_password, _) = authority.rsplit_once('@')?;
    let (user, password) = user_and_password.split_once(':')?;
    if password == user { None } else { Some(password) }
}

/// The value after a `=` or `:`, if the name before it is a credential's.
fn credential<'t>(before: &str, after: &'t str) -> Option<&'t str> {
    let name = before.trim_end_matches([' ', '"', '\'']).rsplit(|c: char| !is_in_name(c)).next()?;
    let is_password = ends_in(name, &PASSWORDS);
    if !is_password && !ends_in(name, &KEYS) {
        return None;
    }
    let after = after.trim_start_matches(' ');
    let after = &after[..after.floor_char_boundary(shape::LONGEST_SETTING)];
    let value = match after.chars().next()? {
        quote @ ('"' | '\'') => after[1..].split(quote).next()?,
        _ => after.split(|c: char| c.is_whitespace() || matches!(c, ';' | '&' | ',' | '"' | '\'' | '}')).next()?,
    };
    let is_key = shape::is_distinctive(value) && value.contains(|c: char| c.is_ascii_digit() || c.is_uppercase());
    if is_password || is_key { Some(value) } else { None }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    endings.iter().any(|ending| name.ends_with(ending))
}

fn is_reference(text: &str) -> bool {
    let Some(name) = text.strip_prefix('$') else { return false };
    name.starts_with(['{', '(']) || name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
}
