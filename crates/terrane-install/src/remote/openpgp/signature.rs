//! Signature packets, and the bytes that each kind covers (RFC 9580, section 5.2).

use super::algorithms::Hash;
use super::key::Key;
use super::packets::{Packet, Reader};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Binary,
    Text,
    SubkeyBinding,
    KeyRevocation,
    SubkeyRevocation,
    Other,
}

impl Kind {
    fn from_id(id: u8) -> Self {
        match id {
            0x00 => Self::Binary,
            0x01 => Self::Text,
            0x18 => Self::SubkeyBinding,
            0x20 => Self::KeyRevocation,
            0x28 => Self::SubkeyRevocation,
            _ => Self::Other,
        }
    }
}

pub(super) struct Signature<'a> {
    pub kind: Kind,
    version: u8,
    hash: Option<Hash>,
    /// Key IDs and fingerprints. They need not be signed, and so only say which key to try.
    issuers: Vec<&'a [u8]>,
    /// False if the signer demands that something be understood which is not.
    is_understood: bool,
    /// Hashed before what is signed. Only version 6 has one.
    salt: &'a [u8],
    /// Hashed after what is signed.
    trailer: Vec<u8>,
    digest_start: &'a [u8],
    /// In the form of the key's algorithm.
    numbers: Reader<'a>,
}

const CRITICAL: u8 = 0x80;
const ISSUER_ID: u8 = 16;
const ISSUER_FINGERPRINT: u8 = 33;

fn is_known_subpacket(id: u8) -> bool {
    matches!(id, 2..=7 | 9 | 11 | 12 | 16 | 20..=35 | 39 | 100..=110)
}

impl<'a> Signature<'a> {
    /// Those that can be read.
    pub fn read_all(bytes: &'a [u8]) -> Vec<Self> {
        let mut reader = Reader(bytes);
        let mut signatures = Vec::new();
        while let Some(packet) = reader.packet() {
            if let Packet::Signature(body) = packet {
                signatures.extend(Self::read(body));
            }
        }
        signatures
    }

    pub fn has_known_version(body: &[u8]) -> bool {
        matches!(body.first(), Some(2..=4 | 6))
    }

    pub fn read(body: &'a [u8]) -> Option<Self> {
        match body.first()? {
            2 | 3 => Self::read_legacy(body),
            4 | 6 => Self::read_with_subpackets(body),
            _ => None,
        }
    }

    fn read_legacy(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let version = reader.byte()?;
        let trailer @ &[kind, _, _, _, _] = reader.counted(1)? else { return None };
        let issuer = reader.take(8)?;
        let &[_algorithm, hash] = reader.take(2)? else { return None };
        let digest_start = reader.take(2)?;
        Some(Self {
            kind: Kind::from_id(kind),
            version,
            hash: Hash::from_id(hash),
            issuers: vec![issuer],
            is_understood: true,
            salt: &[],
            trailer: trailer.to_vec(),
            digest_start,
            numbers: reader,
        })
    }

    fn read_with_subpackets(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let &[version, kind, _algorithm, hash] = reader.take(4)? else { return None };
        let count_width = if version == 6 { 4 } else { 2 };
        let signed = subpackets(reader.counted(count_width)?)?;
        let header = body.get(..body.len() - reader.0.len())?;
        let unsigned = subpackets(reader.counted(count_width)?)?;
        let digest_start = reader.take(2)?;
        let salt = if version == 6 { reader.counted(1)? } else { &[] };
        Some(Self {
            kind: Kind::from_id(kind),
            version,
            hash: Hash::from_id(hash),
            issuers: signed.iter().chain(&unsigned).filter_map(Subpacket::issuer).collect(),
            is_understood: signed.iter().all(|subpacket| subpacket.is_understood(version)),
            salt,
            trailer: [header, &[version, 0xff], &u32::try_from(header.len()).ok()?.to_be_bytes()].concat(),
            digest_start,
            numbers: reader,
        })
    }

    pub fn names(&self, key: &Key) -> bool {
        self.issuers.iter().any(|issuer| *issuer == key.id || *issuer == key.fingerprint)
    }

    pub fn signs_document(&self, key: &Key, document: &[u8]) -> bool {
        if !self.may_be_by(key) {
            return false;
        }
        match self.kind {
            Kind::Binary => self.verifies(key, document),
            Kind::Text => self.verifies(key, &with_crlf(document)),
            _ => false,
        }
    }

    pub fn signs_own_key(&self, key: &Key) -> bool {
        self.may_be_by(key) && self.verifies(key, &key.signed_form)
    }

    pub fn signs_subkey(&self, primary: &Key, subkey: &Key) -> bool {
        self.verifies(primary, &[&primary.signed_form[..], &subkey.signed_form].concat())
    }

    fn may_be_by(&self, key: &Key) -> bool {
        self.issuers.is_empty() || self.names(key)
    }

    fn verifies(&self, key: &Key, content: &[u8]) -> bool {
        let Some(hash) = self.hash else { return false };
        if !self.is_understood || (self.version == 6) != (key.version == 6) {
            return false;
        }
        if self.version == 6 && hash.salt_length() != Some(self.salt.len()) {
            return false;
        }
        let Some(digest) = hash.digest(&[self.salt, content, &self.trailer].concat()) else { return false };
        digest.starts_with(self.digest_start) && key.material.verify(hash, &digest, self.numbers).is_some()
    }
}

struct Subpacket<'a> {
    id: u8,
    is_critical: bool,
    data: &'a [u8],
}

impl<'a> Subpacket<'a> {
    fn issuer(&self) -> Option<&'a [u8]> {
        match (self.id, self.data) {
            (ISSUER_ID, id @ [_, ..]) => Some(id),
            (ISSUER_FINGERPRINT, [_version, fingerprint @ ..]) if !fingerprint.is_empty() => Some(fingerprint),
            _ => None,
        }
    }

    fn is_understood(&self, signature_version: u8) -> bool {
        if self.id == ISSUER_FINGERPRINT {
            return self.data.first() == Some(&signature_version);
        }
        !self.is_critical || is_known_subpacket(self.id)
    }
}

fn subpackets(area: &[u8]) -> Option<Vec<Subpacket<'_>>> {
    let mut reader = Reader(area);
    let mut subpackets = Vec::new();
    while !reader.is_empty() {
        let (first, data) = reader.subpacket()?.split_first()?;
        subpackets.push(Subpacket { id: first & !CRITICAL, is_critical: first & CRITICAL != 0, data });
    }
    Some(subpackets)
}

fn with_crlf(text: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for &byte in text {
        if byte == b'\n' && converted.last() != Some(&b'\r') {
            converted.push(b'\r');
        }
        converted.push(byte);
    }
    converted
}
