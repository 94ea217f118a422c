//! An OpenPGP key that takes the signatures which the peers take, where the `pgp` crate alone would not.
//!
//! GnuPG makes all of these: a digest that is shorter than RFC 9580 now asks for the curve, a secp256k1 signature
//! whose `s` is in the upper half, and keys on the brainpool curves.

use std::io;

use ecdsa::signature::hazmat::PrehashVerifier;
use pgp::crypto::ecc_curve::ECCCurve;
use pgp::crypto::hash::HashAlgorithm;
use pgp::crypto::public_key::PublicKeyAlgorithm;
use pgp::errors::Result;
use pgp::ser::Serialize;
use pgp::types::{
    EcdsaPublicParams, EddsaLegacyPublicParams, Fingerprint, KeyDetails, KeyId, KeyVersion, Mpi, PublicParams,
    SignatureBytes, Timestamp, VerifyingKey,
};

#[derive(Debug)]
pub(super) struct SigningKey<'a, K>(pub &'a K);

/// The name of the key's curve, if its signatures cannot be checked.
pub(super) fn unsupported_curve(key: &impl KeyDetails) -> Option<String> {
    match key.public_params() {
        PublicParams::ECDSA(params)
            if matches!(params.curve(), ECCCurve::BrainpoolP256r1 | ECCCurve::BrainpoolP384r1) =>
        {
            None
        }
        PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, .. })
        | PublicParams::EdDSALegacy(EddsaLegacyPublicParams::Unsupported { curve, .. }) => Some(curve.to_string()),
        _ => None,
    }
}

impl<K: VerifyingKey> VerifyingKey for SigningKey<'_, K> {
    fn verify(&self, hash: HashAlgorithm, digest: &[u8], signature: &SignatureBytes) -> Result<()> {
        // On a curve, the digest is all that is signed. The crate uses the algorithm's name only to refuse a short one.
        let any_length = HashAlgorithm::Sha512;
        match self.0.public_params() {
            _ if hash == HashAlgorithm::Md5 => self.0.verify(hash, digest, signature),
            PublicParams::ECDSA(params) => {
                let digest = widened(digest, SHORTEST_DIGEST.min(field_bytes(params)));
                match on_other_curve(params, &digest, signature) {
                    Some(()) => Ok(()),
                    None => self.0.verify(any_length, &digest, signature),
                }
            }
            PublicParams::EdDSALegacy(_) => self.0.verify(any_length, digest, signature),
            _ => self.0.verify(hash, digest, signature),
        }
    }
}

/// The crates want a digest of at least half a field, and the widest field takes 66 bytes.
const SHORTEST_DIGEST: usize = 33;

fn field_bytes(params: &EcdsaPublicParams) -> usize {
    match params.curve() {
        ECCCurve::P521 => 66,
        ECCCurve::P384 | ECCCurve::BrainpoolP384r1 => 48,
        _ => 32,
    }
}

/// The same number, in at least that many bytes.
fn widened(number: &[u8], bytes: usize) -> Vec<u8> {
    [&vec![0; bytes.saturating_sub(number.len())], number].concat()
}

/// Gives something only for a valid signature on secp256k1 or a brainpool curve.
fn on_other_curve(params: &EcdsaPublicParams, digest: &[u8], signature: &SignatureBytes) -> Option<()> {
    let Ok([r, s]) = <&[Mpi]>::try_from(signature) else { return None };
    let pair = [r, s].map(|number| widened(number.as_ref(), field_bytes(params))).concat();
    match params {
        EcdsaPublicParams::Secp256k1 { key } => {
            let given = k256::ecdsa::Signature::from_slice(&pair).ok()?;
            let (key, signature) = (k256::ecdsa::VerifyingKey::from(key), given.normalize_s().unwrap_or(given));
            k256::ecdsa::signature::hazmat::PrehashVerifier::verify_prehash(&key, digest, &signature).ok()
        }
        // The point follows its length in bits, which takes two bytes.
        EcdsaPublicParams::Unsupported { curve: ECCCurve::BrainpoolP256r1, opaque } => {
            let key = ecdsa::VerifyingKey::<bp256::BrainpoolP256r1>::from_sec1_bytes(opaque.get(2..)?).ok()?;
            key.verify_prehash(digest, &ecdsa::Signature::from_slice(&pair).ok()?).ok()
        }
        EcdsaPublicParams::Unsupported { curve: ECCCurve::BrainpoolP384r1, opaque } => {
            let key = ecdsa::VerifyingKey::<bp384::BrainpoolP384r1>::from_sec1_bytes(opaque.get(2..)?).ok()?;
            key.verify_prehash(digest, &ecdsa::Signature::from_slice(&pair).ok()?).ok()
        }
        _ => None,
    }
}

impl<K: KeyDetails> KeyDetails for SigningKey<'_, K> {
    fn version(&self) -> KeyVersion {
        self.0.version()
    }

    fn legacy_key_id(&self) -> KeyId {
        self.0.legacy_key_id()
    }

    fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint()
    }

    fn algorithm(&self) -> PublicKeyAlgorithm {
        self.0.algorithm()
    }

    fn created_at(&self) -> Timestamp {
        self.0.created_at()
    }

    fn legacy_v3_expiration_days(&self) -> Option<u16> {
        self.0.legacy_v3_expiration_days()
    }

    fn public_params(&self) -> &PublicParams {
        self.0.public_params()
    }
}

impl<K: Serialize> Serialize for SigningKey<'_, K> {
    fn to_writer<W: io::Write>(&self, writer: &mut W) -> Result<()> {
        self.0.to_writer(writer)
    }

    fn write_len(&self) -> usize {
        self.0.write_len()
    }
}
