//! Checking the OpenPGP signature on a provider's list of checksums.
//!
//! This reads the two things that the check needs of RFC 9580, public keys and detached signatures, and leaves all
//! arithmetic to the RustCrypto crates (`algorithms`). The crates that implement the whole standard either bring every
//! cipher with them or are under the LGPL.
//!
//! A document counts as signed by a listed key when:
//! - the primary key made the signature, or a subkey did that the primary key has signed as its own; and
//! - the primary key has revoked neither itself nor that subkey.
//!
//! A key that has expired still counts, as in OpenTofu, since releases outlive keys. User IDs play no part: the
//! registry vouches for the key. A key that cannot be read to its end is left out whole, since the rest might have
//! revoked it.

mod algorithms;
mod key;
mod packets;
mod signature;
#[cfg(test)]
mod tests;

use key::{Certificate, Key, Subkey};
use signature::{Kind, Signature};

#[derive(Debug, PartialEq)]
pub(super) enum Refusal {
    Invalid,
    Revoked,
    /// The signature names a listed key on this curve, and so may be sound.
    UnsupportedCurve(String),
}

/// The ID of the key, among the armoured ones, that made a detached signature of the document.
pub(super) fn signer<'a>(
    keys: impl IntoIterator<Item = &'a str>,
    document: &[u8],
    signature: &[u8],
) -> Result<String, Refusal> {
    let signature = packets::without_armour(signature).ok_or(Refusal::Invalid)?;
    let signatures = Signature::read_all(&signature);
    let mut refusal = Refusal::Invalid;
    for armoured in keys {
        let Some(ring) = packets::without_armour(armoured.as_bytes()) else { continue };
        for certificate in Certificate::read_all(&ring) {
            for signature in &signatures {
                match check(&certificate, signature, document) {
                    Ok(()) => return Ok(hex::encode_upper(certificate.primary.id)),
                    Err(Refusal::Invalid) => {}
                    Err(other) => refusal = other,
                }
            }
        }
    }
    Err(refusal)
}

fn check(certificate: &Certificate, signature: &Signature, document: &[u8]) -> Result<(), Refusal> {
    let primary = &certificate.primary;
    if !signature.signs_document(primary, document) {
        let Some(subkey) = certificate.subkeys.iter().find(|subkey| signature.names(&subkey.key)) else {
            return Err(if signature.names(primary) { failure_of(primary) } else { Refusal::Invalid });
        };
        if !signature.signs_document(&subkey.key, document) {
            return Err(failure_of(&subkey.key));
        }
        check_binding(primary, subkey)?;
    }
    if certificate.revocations.iter().any(|revocation| revocation.signs_own_key(primary)) {
        return Err(Refusal::Revoked);
    }
    Ok(())
}

fn check_binding(primary: &Key, subkey: &Subkey) -> Result<(), Refusal> {
    let has_valid = |kind| subkey.signatures.iter().any(|it| it.kind == kind && it.signs_subkey(primary, &subkey.key));
    if has_valid(Kind::SubkeyRevocation) {
        return Err(Refusal::Revoked);
    }
    if !has_valid(Kind::SubkeyBinding) {
        return Err(failure_of(primary));
    }
    Ok(())
}

/// Why a signature by this key did not verify.
fn failure_of(key: &Key) -> Refusal {
    key.material.unsupported_curve().map_or(Refusal::Invalid, Refusal::UnsupportedCurve)
}
