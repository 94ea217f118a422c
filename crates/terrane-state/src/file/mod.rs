//! The state file: format 4, laid out byte for byte as Terraform writes it.

pub(crate) mod dependencies;
mod legacy;
mod object;
mod values;
mod wire;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::error::Category;
use terrane_base::Diagnostic;

use crate::layout::Layout;
use crate::{Instance, Object, State};
use legacy::LegacyState;
use wire::{NOTES_VERSION, READABLE_NOTES, WireState};

/// The one format that terrane writes, and the newest that it reads.
pub const FORMAT_VERSION: u64 = 4;

/// The bytes of the state's file.
pub fn encode(state: &State) -> Result<Vec<u8>, Diagnostic> {
    // A buffer that grows is copied, and room that is never used costs nothing.
    let size = |object: &Object| {
        512 + 64 * object.dependencies.len() + 4 * object.attributes.as_ref().map_or(0, |it| it.as_str().len())
    };
    let instances = state.resources().flat_map(|(_, resource)| resource.instances.values());
    let mut layout = Layout::indented(instances.flat_map(Instance::objects).map(|(_, object)| size(object)).sum());
    serde_json::to_writer(&mut layout, state).map_err(|error| {
        Diagnostic::error("state-encode", "Failed to serialize state")
            .detail(format!("The state holds something that its file cannot: {}.", describe(&error)))
    })?;
    let mut bytes = layout.into_bytes();
    bytes.push(b'\n');
    Ok(bytes)
}

/// Reads a state file. `place` names it in errors.
pub fn decode(bytes: &[u8], place: &str) -> Result<State, Diagnostic> {
    let text = text_of(bytes, place)?;
    match serde_json::from_str::<WireState>(text) {
        Ok(wire) if wire.version == FORMAT_VERSION => wire.into_state().map_err(|fault| damaged(place, &fault)),
        _ if is_legacy(text) => return decode_legacy(text).map_err(|fault| damaged(place, &fault)),
        Ok(wire) => Err(unsupported(wire.version, place)),
        Err(error) if error.classify() == Category::Eof => Err(cut_short(place, &error)),
        Err(error) => Err(damaged(place, &describe(&error))),
    }
    .map_err(|error| other_format(text, place).unwrap_or(error))
}

fn is_legacy(text: &str) -> bool {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    serde_json::from_str(text).is_ok_and(|Header { version }| (1..FORMAT_VERSION).contains(&version))
}

fn decode_legacy(text: &str) -> Result<State, String> {
    serde_json::from_str::<LegacyState>(text).map_err(|error| describe(&error))?.into_state()
}

/// Whether an error of [`decode`] says that the file is ruined, and not merely of a kind that this run cannot read.
pub fn is_ruined(error: &Diagnostic) -> bool {
    matches!(error.code, "state-empty" | "state-cut-short" | "state-damaged")
}

fn text_of<'a>(bytes: &'a [u8], place: &str) -> Result<&'a str, Diagnostic> {
    let text = str::from_utf8(bytes).map_err(|_| {
        damaged(place, "it is not UTF-8 text")
            .help("If a shell's redirection wrote it as UTF-16, as Windows PowerShell does, save it again as UTF-8.")
    })?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.trim().is_empty() {
        return Err(Diagnostic::error("state-empty", "The state file is empty")
            .detail(format!(
                "{place} holds nothing. A run that is killed while it writes the file leaves it so, and reading that \
                 as \"nothing exists\" would create every object a second time. The file was left as it is."
            ))
            .help(RECOVERY)
            .help("If nothing was ever created here, delete the file."));
    }
    Ok(text)
}

const RECOVERY: &str =
    "Put back the last good copy: the `.backup` file beside it, or one listed by\n  terrane state history";

/// The error for a file that is sound but of another format, which must not be taken for a damaged one.
fn other_format(text: &str, place: &str) -> Option<Diagnostic> {
    #[derive(Deserialize)]
    struct Header {
        version: Option<u64>,
        encryption_version: Option<String>,
        terrane: Option<Box<Header>>,
    }
    let header: Header = serde_json::from_str(text).ok()?;
    if header.encryption_version.is_some() {
        return Some(
            Diagnostic::error("state-encrypted", "The state is encrypted")
                .detail(format!("{place} is encrypted, and no encryption is configured for it."))
                .help("Add the `encryption` block that it was written with, or set TF_ENCRYPTION."),
        );
    }
    if let Some(version) = header.version.filter(|version| *version != FORMAT_VERSION) {
        return Some(unsupported(version, place));
    }
    let version = header.terrane?.version.filter(|version| !READABLE_NOTES.contains(version))?;
    Some(
        Diagnostic::error("state-format", "Unsupported state file format")
            .detail(format!(
                "The `terrane` key of {place} has version {version}, and this terrane reads up to {NOTES_VERSION}."
            ))
            .help("Use a newer terrane."),
    )
}

fn cut_short(place: &str, error: &serde_json::Error) -> Diagnostic {
    Diagnostic::error("state-cut-short", "The state file is cut short")
        .detail(format!("{place} ends at line {} in the middle of a value. It was left as it is.", error.line()))
        .help(RECOVERY)
}

/// Serde quotes the value that it did not expect, which may be a secret.
pub(crate) fn describe(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.rsplit_once(", expected ") {
        Some((_, expected)) => format!("expected {expected}"),
        None => message,
    }
}

fn damaged(place: &str, fault: &str) -> Diagnostic {
    Diagnostic::error("state-damaged", "The state file is damaged")
        .detail(format!("{place} cannot be read: {fault}. It was left as it is."))
        .help(RECOVERY)
}

fn unsupported(version: u64, place: &str) -> Diagnostic {
    Diagnostic::error("state-format", "Unsupported state file format")
        .detail(format!(
            "{place} has format version {version}, and terrane reads versions 1 to {FORMAT_VERSION}. It was left as it is."
        ))
        .help("Use the program that wrote it, or a newer terrane.")
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        WireState::of(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        WireState::deserialize(deserializer)?.into_state().map_err(serde::de::Error::custom)
    }
}
