//! Checking the OpenPGP signature on a provider's list of checksums.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::packet::{PublicKey, SignatureType};
use pgp::types::KeyDetails;

use super::signing_key::{SigningKey, unsupported_curve};

pub(super) enum Refusal {
    Invalid,
    Revoked,
    /// The signature names a listed key on this curve, and so may be sound.
    UnsupportedCurve(String),
}

/// The ID of the key, among the armoured ones, that made a detached signature of the document.
///
/// A key that has expired still counts, as in OpenTofu, since releases outlive keys. One that was revoked does not.
pub(super) fn signer<'a>(
    keys: impl IntoIterator<Item = &'a str>,
    document: &[u8],
    signature: &[u8],
) -> Result<String, Refusal> {
    let (signatures, _) = DetachedSignature::from_reader_many(signature).map_err(|_| Refusal::Invalid)?;
    let signatures: Vec<_> = signatures.map_while(Result::ok).collect();
    let rings = keys.into_iter().filter_map(|armoured| SignedPublicKey::from_string_many(armoured).ok());
    let mut refusal = Refusal::Invalid;
    for key in rings.flat_map(|(ring, _)| ring.map_while(Result::ok)) {
        for signature in &signatures {
            match check(&key, signature, document) {
                Ok(()) => return Ok(hex::encode_upper(key.legacy_key_id())),
                Err(Refusal::Invalid) => {}
                Err(other) => refusal = other,
            }
        }
    }
    Err(refusal)
}

fn check(key: &SignedPublicKey, signature: &DetachedSignature, document: &[u8]) -> Result<(), Refusal> {
    let primary = SigningKey(&key.primary_key);
    if signature.verify(&primary, document).is_err() {
        let Some(subkey) = key.public_subkeys.iter().find(|subkey| is_named(&subkey.key, signature)) else {
            return Err(if is_named(&primary, signature) { failure_of(&primary) } else { Refusal::Invalid });
        };
        signature.verify(&SigningKey(&subkey.key), document).map_err(|_| failure_of(&subkey.key))?;
        check_binding(&primary, subkey)?;
    }
    if key.details.revocation_signatures.iter().any(|revocation| revocation.verify_key(&primary).is_ok()) {
        return Err(Refusal::Revoked);
    }
    Ok(())
}

fn check_binding(primary: &SigningKey<'_, PublicKey>, subkey: &SignedPublicSubKey) -> Result<(), Refusal> {
    let valid = subkey.signatures.iter().filter(|it| it.verify_subkey_binding(primary, &subkey.key).is_ok());
    let kinds: Vec<_> = valid.filter_map(|it| it.typ()).collect();
    if kinds.contains(&SignatureType::SubkeyRevocation) {
        return Err(Refusal::Revoked);
    }
    if !kinds.contains(&SignatureType::SubkeyBinding) {
        return Err(failure_of(primary));
    }
    Ok(())
}

fn is_named(key: &impl KeyDetails, signature: &DetachedSignature) -> bool {
    let signature = &signature.signature;
    signature.issuer_key_id().contains(&&key.legacy_key_id())
        || signature.issuer_fingerprint().contains(&&key.fingerprint())
}

/// Why a signature by this key did not verify.
fn failure_of(key: &impl KeyDetails) -> Refusal {
    unsupported_curve(key).map_or(Refusal::Invalid, Refusal::UnsupportedCurve)
}
