//! OpenPGP's hashes and kinds of key (RFC 9580, section 9), each handed to the crate that implements it.
//!
//! GnuPG makes, and the peers take, signatures that the standard now advises against. So these pass too: a digest that
//! is short for the curve, and a secp256k1 signature whose `s` is in the upper half.

use ecdsa::elliptic_curve::sec1::{FromSec1Point, ModulusSize, ToSec1Point};
use ecdsa::elliptic_curve::{AffinePoint, CurveArithmetic, FieldBytes, FieldBytesSize};
use ecdsa::signature::hazmat::PrehashVerifier;
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, Pkcs1v15Sign};
use sha2::Digest;

use super::packets::Reader;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hash {
    Md5,
    Sha1,
    Ripemd160,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
    Sha3_256,
    Sha3_512,
}

impl Hash {
    pub fn from_id(id: u8) -> Option<Self> {
        Some(match id {
            1 => Self::Md5,
            2 => Self::Sha1,
            3 => Self::Ripemd160,
            8 => Self::Sha256,
            9 => Self::Sha384,
            10 => Self::Sha512,
            11 => Self::Sha224,
            12 => Self::Sha3_256,
            14 => Self::Sha3_512,
            _ => return None,
        })
    }

    /// Nothing for bytes that were made to collide under SHA-1.
    pub fn digest(self, bytes: &[u8]) -> Option<Vec<u8>> {
        Some(match self {
            Self::Md5 => md5::Md5::digest(bytes).to_vec(),
            Self::Sha1 => match sha1_checked::Sha1::try_digest(bytes) {
                sha1_checked::CollisionResult::Ok(digest) => digest.to_vec(),
                _ => return None,
            },
            Self::Ripemd160 => ripemd::Ripemd160::digest(bytes).to_vec(),
            Self::Sha224 => sha2::Sha224::digest(bytes).to_vec(),
            Self::Sha256 => sha2::Sha256::digest(bytes).to_vec(),
            Self::Sha384 => sha2::Sha384::digest(bytes).to_vec(),
            Self::Sha512 => sha2::Sha512::digest(bytes).to_vec(),
            Self::Sha3_256 => sha3::Sha3_256::digest(bytes).to_vec(),
            Self::Sha3_512 => sha3::Sha3_512::digest(bytes).to_vec(),
        })
    }

    /// Nothing for a hash that a signature of version 6 may not use.
    pub fn salt_length(self) -> Option<usize> {
        match self {
            Self::Md5 | Self::Sha1 | Self::Ripemd160 => None,
            Self::Sha224 | Self::Sha256 | Self::Sha3_256 => Some(16),
            Self::Sha384 => Some(24),
            Self::Sha512 | Self::Sha3_512 => Some(32),
        }
    }

    fn rsa_padding(self) -> Pkcs1v15Sign {
        match self {
            Self::Md5 => Pkcs1v15Sign::new::<md5::Md5>(),
            Self::Sha1 => Pkcs1v15Sign::new::<sha1::Sha1>(),
            Self::Ripemd160 => Pkcs1v15Sign::new::<ripemd::Ripemd160>(),
            Self::Sha224 => Pkcs1v15Sign::new::<sha2::Sha224>(),
            Self::Sha256 => Pkcs1v15Sign::new::<sha2::Sha256>(),
            Self::Sha384 => Pkcs1v15Sign::new::<sha2::Sha384>(),
            Self::Sha512 => Pkcs1v15Sign::new::<sha2::Sha512>(),
            Self::Sha3_256 => Pkcs1v15Sign::new::<sha3::Sha3_256>(),
            Self::Sha3_512 => Pkcs1v15Sign::new::<sha3::Sha3_512>(),
        }
    }
}

/// The numbers of a public key, not yet checked. A curve is given by its object identifier.
pub(super) enum Material<'a> {
    Rsa { modulus: &'a [u8], exponent: &'a [u8] },
    Dsa(DsaKey<'a>),
    EcDsa { curve: &'a [u8], point: &'a [u8] },
    LegacyEdDsa { curve: &'a [u8], point: &'a [u8] },
    Ed25519(&'a [u8]),
    Ed448(&'a [u8]),
    CannotSign,
}

pub(super) struct DsaKey<'a> {
    p: &'a [u8],
    q: &'a [u8],
    g: &'a [u8],
    y: &'a [u8],
}

const P256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
const P384: &[u8] = &[0x2b, 0x81, 0x04, 0x00, 0x22];
const P521: &[u8] = &[0x2b, 0x81, 0x04, 0x00, 0x23];
const SECP256K1: &[u8] = &[0x2b, 0x81, 0x04, 0x00, 0x0a];
const BRAINPOOL_P256: &[u8] = &[0x2b, 0x24, 0x03, 0x03, 0x02, 0x08, 0x01, 0x01, 0x07];
const BRAINPOOL_P384: &[u8] = &[0x2b, 0x24, 0x03, 0x03, 0x02, 0x08, 0x01, 0x01, 0x0b];
const BRAINPOOL_P512: &[u8] = &[0x2b, 0x24, 0x03, 0x03, 0x02, 0x08, 0x01, 0x01, 0x0d];
const ED25519: &[u8] = &[0x2b, 0x06, 0x01, 0x04, 0x01, 0xda, 0x47, 0x0f, 0x01];

// These bound the work that a key can ask for.
const MOST_RSA_BITS: usize = 8192;
const MOST_DSA_BYTES: usize = 512;

impl<'a> Material<'a> {
    pub fn read(algorithm: u8, mut reader: Reader<'a>) -> Option<Self> {
        Some(match algorithm {
            1..=3 => Self::Rsa { modulus: reader.big_number()?, exponent: reader.big_number()? },
            17 => Self::Dsa(DsaKey {
                p: reader.big_number()?,
                q: reader.big_number()?,
                g: reader.big_number()?,
                y: reader.big_number()?,
            }),
            19 => Self::EcDsa { curve: reader.counted(1)?, point: reader.big_number()? },
            22 => Self::LegacyEdDsa { curve: reader.counted(1)?, point: reader.big_number()? },
            27 => Self::Ed25519(reader.0),
            28 => Self::Ed448(reader.0),
            _ => Self::CannotSign,
        })
    }

    /// The name of the key's curve, if its signatures cannot be checked.
    pub fn unsupported_curve(&self) -> Option<String> {
        match *self {
            Self::EcDsa { curve: P256 | P384 | P521 | SECP256K1 | BRAINPOOL_P256 | BRAINPOOL_P384, .. }
            | Self::LegacyEdDsa { curve: ED25519, .. } => None,
            Self::EcDsa { curve: BRAINPOOL_P512, .. } => Some("brainpoolP512r1".to_owned()),
            Self::EcDsa { .. } | Self::LegacyEdDsa { .. } => Some("unknown".to_owned()),
            _ => None,
        }
    }

    /// Gives something only if the signature's numbers are right for this key and digest.
    pub fn verify(&self, hash: Hash, digest: &[u8], mut signature: Reader) -> Option<()> {
        match *self {
            Self::Rsa { modulus, exponent } => {
                if modulus.is_empty() || exponent.is_empty() {
                    return None;
                }
                let [n, e] = [modulus, exponent].map(BoxedUint::from_be_slice_vartime);
                let key = rsa::PublicKey::new_with_size_limits(n, e, 0..=MOST_RSA_BITS).ok()?;
                key.verify(hash.rsa_padding(), digest, &widened(signature.big_number()?, key.size())?).ok()
            }
            Self::Dsa(ref key) => verify_dsa(key, digest, signature),
            Self::EcDsa { .. } | Self::LegacyEdDsa { .. } if hash == Hash::Md5 => None,
            Self::EcDsa { curve, point } => match curve {
                P256 => verify_ecdsa::<p256::NistP256>(point, digest, signature),
                P384 => verify_ecdsa::<p384::NistP384>(point, digest, signature),
                P521 => verify_ecdsa::<p521::NistP521>(point, digest, signature),
                SECP256K1 => verify_ecdsa::<k256::Secp256k1>(point, digest, signature),
                BRAINPOOL_P256 => verify_ecdsa::<bp256::BrainpoolP256r1>(point, digest, signature),
                BRAINPOOL_P384 => verify_ecdsa::<bp384::BrainpoolP384r1>(point, digest, signature),
                _ => None,
            },
            Self::LegacyEdDsa { curve: ED25519, point: [0x40, point @ ..] } => {
                verify_ed25519(point, digest, &pair(signature, 32)?)
            }
            Self::Ed25519(point) if digest.len() >= 32 => verify_ed25519(point, digest, signature.0),
            Self::Ed448(point) if digest.len() >= 64 => {
                let key = ed448_goldilocks::VerifyingKey::from_bytes(point.try_into().ok()?).ok()?;
                key.verify_raw(&signature.0.try_into().ok()?, digest).ok()
            }
            _ => None,
        }
    }
}

fn verify_dsa(key: &DsaKey, digest: &[u8], mut signature: Reader) -> Option<()> {
    if !(20..=32).contains(&key.q.len()) || !(key.q.len()..=MOST_DSA_BYTES).contains(&key.p.len()) {
        return None;
    }
    // The crate's arithmetic wants every number of a group to have the same width.
    let number = |bytes, like: &[u8]| Some(BoxedUint::from_be_slice_vartime(&widened(bytes, like.len())?));
    let (p, q, g) = (number(key.p, key.p)?, number(key.q, key.q)?, number(key.g, key.p)?);
    let group = dsa::Components::from_components_unchecked(p, q, g).ok()?;
    let (r, s) = (number(signature.big_number()?, key.q)?, number(signature.big_number()?, key.q)?);
    let key = dsa::VerifyingKey::from_components(group, number(key.y, key.p)?).ok()?;
    key.verify_prehash(digest, &dsa::Signature::from_components(r, s)?).ok()
}

fn verify_ecdsa<C>(point: &[u8], digest: &[u8], signature: Reader) -> Option<()>
where
    C: ecdsa::EcdsaCurve + CurveArithmetic,
    AffinePoint<C>: FromSec1Point<C> + ToSec1Point<C>,
    FieldBytesSize<C>: ModulusSize,
{
    let key = ecdsa::VerifyingKey::<C>::from_sec1_bytes(point).ok()?;
    let signature = ecdsa::Signature::<C>::from_slice(&pair(signature, size_of::<FieldBytes<C>>())?).ok()?;
    key.verify_prehash(digest, &signature.normalize_s()).ok()
}

fn verify_ed25519(point: &[u8], digest: &[u8], signature: &[u8]) -> Option<()> {
    let key = ed25519_dalek::VerifyingKey::try_from(point).ok()?;
    key.verify_strict(digest, &signature.try_into().ok()?).ok()
}

/// The two numbers of a signature, side by side, each of that many bytes.
fn pair(mut signature: Reader, width: usize) -> Option<Vec<u8>> {
    let r = widened(signature.big_number()?, width)?;
    let s = widened(signature.big_number()?, width)?;
    Some([r, s].concat())
}

/// The same number in exactly that many bytes, if it fits.
fn widened(number: &[u8], width: usize) -> Option<Vec<u8>> {
    Some([&vec![0; width.checked_sub(number.len())?], number].concat())
}
