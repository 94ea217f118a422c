//! Public keys (RFC 9580, section 5.5), and how they are grouped with their signatures (10.1).

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::algorithms::Material;
use super::packets::{Packet, Reader};
use super::signature::{Kind, Signature};

/// A primary key and what came with it. No signature in it has been checked.
pub(super) struct Certificate<'a> {
    pub primary: Key<'a>,
    pub revocations: Vec<Signature<'a>>,
    pub subkeys: Vec<Subkey<'a>>,
}

pub(super) struct Subkey<'a> {
    pub key: Key<'a>,
    /// Bindings and revocations.
    pub signatures: Vec<Signature<'a>>,
}

pub(super) struct Key<'a> {
    pub version: u8,
    pub id: [u8; 8],
    /// Empty for a key from before version 4, which signatures name only by its ID.
    pub fingerprint: Vec<u8>,
    pub material: Material<'a>,
    /// The key as a signature of it covers it.
    pub signed_form: Vec<u8>,
}

impl<'a> Certificate<'a> {
    pub fn read_all(bytes: &'a [u8]) -> Vec<Self> {
        let mut reader = Reader(bytes);
        let mut certificates = Vec::new();
        let mut current: Option<Self> = None;
        while !reader.is_empty() {
            let Some(packet) = reader.packet() else { return certificates };
            match packet {
                Packet::PrimaryKey(body) => {
                    certificates.extend(current);
                    current = Key::read(body).map(|primary| Self { primary, revocations: vec![], subkeys: vec![] });
                }
                // The signatures of a subkey that cannot be read go to the one before, for which they do not verify.
                Packet::Subkey(body) => {
                    if let (Some(certificate), Some(key)) = (&mut current, Key::read(body)) {
                        certificate.subkeys.push(Subkey { key, signatures: Vec::new() });
                    }
                }
                Packet::Signature(body) if Signature::has_known_version(body) => {
                    match (&mut current, Signature::read(body)) {
                        (Some(certificate), Some(signature)) => certificate.add(signature),
                        _ => current = None,
                    }
                }
                Packet::Signature(_) | Packet::Other => {}
            }
        }
        certificates.extend(current);
        certificates
    }

    fn add(&mut self, signature: Signature<'a>) {
        match (signature.kind, self.subkeys.last_mut()) {
            (Kind::KeyRevocation, _) => self.revocations.push(signature),
            (Kind::SubkeyBinding | Kind::SubkeyRevocation, Some(subkey)) => subkey.signatures.push(signature),
            _ => {}
        }
    }
}

impl<'a> Key<'a> {
    fn read(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let version = reader.byte()?;
        let _created = reader.take(4)?;
        if version < 4 {
            let _days_of_validity = reader.take(2)?;
        }
        let algorithm = reader.byte()?;
        let signed_form;
        if version == 6 {
            reader = Reader(reader.counted(4)?);
            signed_form = [&[0x9b][..], &u32::try_from(body.len()).ok()?.to_be_bytes(), body].concat();
        } else {
            signed_form = [&[0x99][..], &u16::try_from(body.len()).ok()?.to_be_bytes(), body].concat();
        }
        let material = Material::read(algorithm, reader)?;
        let (id, fingerprint) = match (version, &material) {
            (2 | 3, Material::Rsa { modulus, .. }) => (*modulus.last_chunk()?, Vec::new()),
            (4, _) => {
                let fingerprint = Sha1::digest(&signed_form).to_vec();
                (*fingerprint.last_chunk()?, fingerprint)
            }
            (6, Material::LegacyEdDsa { .. }) => return None,
            (6, _) => {
                let fingerprint = Sha256::digest(&signed_form).to_vec();
                (*fingerprint.first_chunk()?, fingerprint)
            }
            _ => return None,
        };
        Some(Self { version, id, fingerprint, material, signed_form })
    }
}
