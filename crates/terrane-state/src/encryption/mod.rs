//! Encryption in OpenTofu's format: AES-GCM under a key from a key provider, in a JSON envelope.

mod pbkdf2;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
pub use pbkdf2::Pbkdf2;
use ring::aead::{AES_128_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};
use terrane_base::{Code, Diagnostic};

use crate::json::base64_bytes;
use crate::{State, file};

const ENVELOPE_VERSION: &str = "v0";

/// A source of keys. The metadata is stored in the clear beside what its key encrypts.
pub trait KeyProvider: Send + Sync {
    /// A new key and its metadata.
    fn create(&self) -> Result<(Vec<u8>, Vec<u8>), Diagnostic>;

    /// The key that was created with this metadata.
    fn recover(&self, metadata: &[u8]) -> Result<Vec<u8>, Diagnostic>;
}

/// A key provider under its name. Keys are slow or costly to get, so each is fetched once.
pub struct Keys {
    name: String,
    provider: Box<dyn KeyProvider>,
    cache: Mutex<KeyCache>,
}

#[derive(Default)]
struct KeyCache {
    created: Option<(Vec<u8>, Vec<u8>)>,
    by_metadata: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Keys {
    /// `name` is what the envelope files the metadata under: `key_provider.TYPE.NAME`, or its alias.
    pub fn new(name: String, provider: Box<dyn KeyProvider>) -> Arc<Self> {
        Arc::new(Self { name, provider, cache: Mutex::default() })
    }

    fn for_sealing(&self) -> Result<(Vec<u8>, Vec<u8>), Diagnostic> {
        let mut cache = self.cache.lock();
        if let Some(created) = &cache.created {
            return Ok(created.clone());
        }
        let (key, metadata) = self.provider.create()?;
        cache.by_metadata.insert(metadata.clone(), key.clone());
        Ok(cache.created.insert((key, metadata)).clone())
    }

    fn for_opening(&self, metadata: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        let mut cache = self.cache.lock();
        if let Some(key) = cache.by_metadata.get(metadata) {
            return Ok(key.clone());
        }
        let key = self.provider.recover(metadata)?;
        cache.by_metadata.insert(metadata.to_vec(), key.clone());
        Ok(key)
    }
}

#[derive(Clone)]
pub enum Method {
    Unencrypted,
    AesGcm { keys: Arc<Keys>, aad: Vec<u8> },
}

/// The method that writes, then the fallbacks that only read. The default reads and writes plain text.
#[derive(Clone, Default)]
pub struct Encryption {
    methods: Vec<Method>,
}

pub struct Opened {
    pub bytes: Vec<u8>,
    /// A fallback opened it, so it should be written again under the first method.
    pub outdated: bool,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    /// Some stores read these two, so a state's envelope repeats them in the clear.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    serial: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
    meta: BTreeMap<String, Bytes>,
    encrypted_data: Bytes,
    encryption_version: String,
}

/// What the envelope of a state repeats.
#[derive(Default, Deserialize)]
struct Label {
    serial: Option<u64>,
    lineage: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Bytes(#[serde(with = "base64_bytes")] Vec<u8>);

impl Encryption {
    pub fn new(methods: Vec<Method>) -> Self {
        Self { methods }
    }

    /// Whether what it writes is encrypted.
    pub fn is_on(&self) -> bool {
        matches!(self.methods.first(), Some(Method::AesGcm { .. }))
    }

    pub fn seal(&self, plain: Vec<u8>) -> Result<Vec<u8>, Diagnostic> {
        self.seal_with(plain, Label::default())
    }

    /// Whether a fallback has a key, as during a change of keys.
    pub fn has_old_keys(&self) -> bool {
        self.methods.iter().skip(1).any(|method| matches!(method, Method::AesGcm { .. }))
    }

    /// A stored copy under the first method, unless it is under that already or no key opens it. Only with `rekeys`
    /// is an encrypted one opened to see.
    pub fn reseal(&self, stored: &[u8], rekeys: bool) -> Result<Option<Vec<u8>>, Diagnostic> {
        let plain = match is_sealed(stored) {
            false if self.is_on() && !stored.is_empty() => stored.to_vec(),
            true if rekeys => match self.open(stored.to_vec(), "") {
                Ok(Opened { bytes, outdated: true }) => bytes,
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let label = serde_json::from_slice(&plain).unwrap_or_default();
        self.seal_with(plain, label).map(Some)
    }

    /// The bytes to store for a state.
    pub fn seal_state(&self, state: &State) -> Result<Vec<u8>, Diagnostic> {
        self.seal_with(file::encode(state)?, Label { serial: Some(state.serial), lineage: Some(state.lineage.clone()) })
    }

    /// The state in stored bytes, and whether a fallback opened them.
    pub fn open_state(&self, stored: &[u8], place: &str) -> Result<(State, bool), file::ReadError> {
        if self.methods.is_empty() {
            return Ok((file::decode(stored, place)?, false));
        }
        // What is no envelope may be a plain state, or a damaged one of either kind.
        let damage = || file::decode(stored, place).err().filter(file::ReadError::is_damage);
        let opened = self.open(stored.to_vec(), place).map_err(|error| damage().unwrap_or(error.into()))?;
        Ok((file::decode(&opened.bytes, place)?, opened.outdated))
    }

    fn seal_with(&self, mut data: Vec<u8>, label: Label) -> Result<Vec<u8>, Diagnostic> {
        let Some(Method::AesGcm { keys, aad }) = self.methods.first() else { return Ok(data) };
        let (key, metadata) = keys.for_sealing()?;
        let mut nonce = [0; NONCE_LEN];
        fill_random(&mut nonce)?;
        let sealed =
            cipher(&key)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(aad), &mut data);
        sealed.map_err(|_| failed("It is too large for AES-GCM."))?;
        let envelope = Envelope {
            serial: label.serial,
            lineage: label.lineage,
            meta: [(keys.name.clone(), Bytes(metadata))].into(),
            encrypted_data: Bytes([&nonce, data.as_slice()].concat()),
            encryption_version: ENVELOPE_VERSION.into(),
        };
        serde_json::to_vec(&envelope).map_err(|error| failed(&error.to_string()))
    }

    /// Decrypts with the first method that fits. `place` names the data in errors.
    pub fn open(&self, stored: Vec<u8>, place: &str) -> Result<Opened, Diagnostic> {
        let Some(envelope) = envelope(&stored, place)? else {
            let plain = self.methods.iter().position(|method| matches!(method, Method::Unencrypted));
            if plain.is_none() && !self.methods.is_empty() {
                return Err(Diagnostic::error(Code::NotEncrypted, "Unencrypted data where encryption is configured")
                    .detail(format!("{place} is not encrypted, and the configuration accepts only encrypted data."))
                    .help("To encrypt what exists, declare `method \"unencrypted\" \"old\" {}`, name it in a `fallback` block, and apply once."));
            }
            return Ok(Opened { bytes: stored, outdated: plain.is_some_and(|at| at > 0) });
        };
        let mut fault = None;
        for (at, method) in self.methods.iter().enumerate() {
            let Method::AesGcm { keys, aad } = method else { continue };
            let Some(Bytes(metadata)) = envelope.meta.get(&keys.name) else { continue };
            match keys.for_opening(metadata).and_then(|key| decrypt(&key, aad, &envelope.encrypted_data.0, place)) {
                Ok(bytes) => return Ok(Opened { bytes, outdated: at > 0 }),
                Err(error) => _ = fault.get_or_insert(error),
            }
        }
        Err(fault.unwrap_or_else(|| {
            let names = envelope.meta.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            Diagnostic::error(Code::Encrypted, "No key for encrypted data")
                .detail(format!("{place} was encrypted with {names}, and no method configured for it uses a key provider of that name."))
                .help("Add the `encryption` block that it was written with, or set TF_ENCRYPTION. After renaming a key provider, set its `encrypted_metadata_alias` to the old name.")
        }))
    }
}

#[derive(Deserialize)]
struct Header {
    encryption_version: String,
}

/// The text of what is stored, and its header if it is an envelope.
fn header(stored: &[u8]) -> (&[u8], Option<Header>) {
    let text = stored.strip_prefix("\u{feff}".as_bytes()).unwrap_or(stored).trim_ascii_start();
    (text, if text.starts_with(b"{") { serde_json::from_slice(text).ok() } else { None })
}

/// Whether the bytes are encrypted, with whatever key.
pub fn is_sealed(stored: &[u8]) -> bool {
    header(stored).1.is_some()
}

fn envelope(stored: &[u8], place: &str) -> Result<Option<Envelope>, Diagnostic> {
    let (text, header) = header(stored);
    let unreadable = |fault: &str| {
        Diagnostic::error(Code::Envelope, "Unreadable encrypted data")
            .detail(format!("{place} {fault}. It was left as it is."))
    };
    match header {
        None => Ok(None),
        Some(Header { encryption_version: version }) if version != ENVELOPE_VERSION => {
            Err(unreadable(&format!("has encryption version {version:?}, and terrane reads {ENVELOPE_VERSION:?}")))
        }
        Some(_) => serde_json::from_slice(text).map(Some).map_err(|_| unreadable("has a damaged envelope")),
    }
}

fn decrypt(key: &[u8], aad: &[u8], data: &[u8], place: &str) -> Result<Vec<u8>, Diagnostic> {
    let cipher = cipher(key)?;
    let opened = data.split_first_chunk().and_then(|(nonce, sealed)| {
        let mut bytes = sealed.to_vec();
        let length = cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(aad), &mut bytes).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    });
    opened.ok_or_else(|| {
        Diagnostic::error(Code::WrongKey, "Decryption failed")
            .detail(format!("The configured passphrase or key does not open {place}: it is the wrong one, or the data was altered. Nothing was changed."))
            .help("Check the passphrase. When changing it, keep the old key provider and method in a `fallback` block until one apply has run.")
    })
}

fn cipher(key: &[u8]) -> Result<LessSafeKey, Diagnostic> {
    let algorithm = if key.len() == AES_128_GCM.key_len() { &AES_128_GCM } else { &AES_256_GCM };
    UnboundKey::new(algorithm, key).map(LessSafeKey::new).map_err(|_| {
        Diagnostic::error(Code::KeyLength, "Unsupported key length")
            .detail(format!(
                "The key has {} bytes. terrane's AES-GCM takes 16 or 32; AES-192 is not supported.",
                key.len()
            ))
            .help("Set the key provider's `key_length` to 32.")
    })
}

fn fill_random(bytes: &mut [u8]) -> Result<(), Diagnostic> {
    SystemRandom::new().fill(bytes).map_err(|_| failed("The system gave no random bytes."))
}

fn failed(detail: &str) -> Diagnostic {
    Diagnostic::error(Code::EncryptionFailed, "Encryption failed").detail(detail)
}
