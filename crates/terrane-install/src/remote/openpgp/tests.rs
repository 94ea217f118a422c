//! The fixture has a line of JSON for each key, with signatures of `DOCUMENT`. GnuPG made them, and rPGP those of the
//! kinds that GnuPG does not offer. The verdicts are those of a check built on rPGP.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::algorithms::{Hash, Material};
use super::packets::{self, Reader};
use super::signer;

const DOCUMENT: &[u8] = b"one\ntwo\r\n";

#[derive(Deserialize)]
struct Case {
    name: String,
    key: String,
    signatures: Vec<Signed>,
}

#[derive(Deserialize)]
struct Signed {
    name: String,
    base64: String,
    verdict: String,
}

fn cases() -> impl Iterator<Item = Case> {
    include_str!("../../../tests/fixtures/openpgp.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn each_signature_has_its_recorded_verdict_and_signs_nothing_else() {
    for case in cases() {
        for signed in &case.signatures {
            let signature = BASE64_STANDARD.decode(&signed.base64).unwrap();
            let verdict = signer([case.key.as_str()], DOCUMENT, &signature).unwrap_or_else(|it| format!("{it:?}"));
            assert_eq!(verdict, signed.verdict, "{}, {}", case.name, signed.name);
            assert!(signer([case.key.as_str()], b"one\n", &signature).is_err(), "{}, {}", case.name, signed.name);
        }
    }
}

#[test]
fn a_signature_that_is_cut_short_or_has_a_wrong_number_is_refused() {
    for case in cases() {
        let mut signature = BASE64_STANDARD.decode(&case.signatures[0].base64).unwrap();
        for length in 0..signature.len() {
            assert!(signer([case.key.as_str()], DOCUMENT, &signature[..length]).is_err(), "{}", case.name);
        }
        let place = signature.len() - 9;
        signature[place] ^= 1;
        assert!(signer([case.key.as_str()], DOCUMENT, &signature).is_err(), "{}", case.name);
    }
}

#[test]
fn a_key_that_is_cut_inside_its_last_packet_is_left_out() {
    for case in cases() {
        let ring = packets::without_armour(case.key.as_bytes()).unwrap();
        let cut = BASE64_STANDARD.encode(&ring[..ring.len() - 1]);
        let key = format!("-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{cut}\n-----END PGP PUBLIC KEY BLOCK-----");
        let signature = BASE64_STANDARD.decode(&case.signatures[0].base64).unwrap();
        assert!(signer([key.as_str()], DOCUMENT, &signature).is_err(), "{}", case.name);
    }
}

#[test]
fn numbers_of_any_size_are_refused_without_a_panic() {
    let number = |bytes: u16, fill: u8| [&(bytes * 8).to_be_bytes()[..], &vec![fill; bytes.into()]].concat();
    let numbers = [number(0, 0), number(1, 1), number(1, 3), number(20, 2), number(33, 0xff), number(64, 0xff)];
    const RSA: u8 = 1;
    const DSA: u8 = 17;
    for mut choice in 0..numbers.len().pow(4) {
        let mut key = Vec::new();
        for _ in 0..4 {
            key.extend(&numbers[choice % numbers.len()]);
            choice /= numbers.len();
        }
        for algorithm in [RSA, DSA] {
            let material = Material::read(algorithm, Reader(&key)).unwrap();
            assert_eq!(material.verify(Hash::Sha256, &[7; 32], Reader(&[0, 2, 2, 0, 2, 3])), None);
        }
    }
}
