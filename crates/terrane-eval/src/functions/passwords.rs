//! `bcrypt` and `rsadecrypt`.

use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use rsa::{BoxedUint, Pkcs1v15Encrypt, PrivateKey};

use super::encoding::{decode_base64, from_base64};
use super::prelude::*;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("bcrypt", [string("str"), number("cost").optional()], Type::String, bcrypt)
            .impure()
            .about("Hashes a password with bcrypt and a new random salt."),
        function("rsadecrypt", [string("ciphertext"), string("privatekey")], Type::String, rsadecrypt)
            .about("Decrypts Base64 text that was encrypted with RSA and PKCS #1 v1.5 padding."),
    ]
}

fn bcrypt(call: &Call) -> Outcome {
    const DEFAULT_COST: u32 = 10;
    let given = if call.len() > 1 { Some(call.integer(1)?) } else { None };
    let cost = match given {
        None | Some(..4) => DEFAULT_COST,
        Some(cost @ 4..=31) => cost as u32,
        Some(_) => return Err(bad(1, "it must be at most 31")),
    };
    if call.str(0).len() > 72 {
        return Err(bad(0, "it must be at most 72 bytes long"));
    }
    let hash = bcrypt::hash_with_result(call.str(0), cost).map_err(|_| failed("no random salt could be made"))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

fn rsadecrypt(call: &Call) -> Outcome {
    let ciphertext = from_base64(call)?;
    let key =
        private_key(call.str(1)).ok_or_else(|| bad(1, "it must be an unencrypted RSA private key in PEM form"))?;
    let text =
        key.decrypt(Pkcs1v15Encrypt, &ciphertext).map_err(|_| failed("the text was not encrypted for this key"))?;
    Ok(Value::string(String::from_utf8_lossy(&text)))
}

/// Go takes PEM with lines of any length, which the `rsa` crate's own reader does not.
fn private_key(pem: &str) -> Option<PrivateKey> {
    let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
    let bytes = decode_base64(&rest.split_once("-----END ")?.0.replace([' ', '\t'], ""))?;
    match label {
        "RSA PRIVATE KEY" => PrivateKey::from_pkcs1_der(&bytes).ok(),
        "PRIVATE KEY" => PrivateKey::from_pkcs8_der(&bytes).ok(),
        "OPENSSH PRIVATE KEY" => openssh_key(&bytes),
        _ => None,
    }
}

/// The layout is that of OpenSSH's `PROTOCOL.key`.
fn openssh_key(bytes: &[u8]) -> Option<PrivateKey> {
    fn fields<'a, const N: usize>(rest: &mut &'a [u8], skipped: usize) -> Option<[&'a [u8]; N]> {
        rest.split_off(..skipped)?;
        let mut field = || {
            let length = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
            rest.split_off(..length as usize)
        };
        (0..N).map(|_| field()).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
    let mut rest = bytes.strip_prefix(b"openssh-key-v1\0")?;
    let [b"none", _derivation, _options] = fields(&mut rest, 0)? else { return None };
    let [_public, mut private] = fields(&mut rest, 4)?;
    let [b"ssh-rsa", n, e, d, _inverse, p, q] = fields(&mut private, 8)? else { return None };
    let [n, e, d, p, q] =
        [n, e, d, p, q].map(|bytes| BoxedUint::from_be_slice_vartime(bytes.strip_prefix(&[0]).unwrap_or(bytes)));
    PrivateKey::from_components(n, e, d, vec![p, q]).ok()
}
