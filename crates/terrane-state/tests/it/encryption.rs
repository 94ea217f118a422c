use terrane_base::Diagnostic;
use terrane_state::encryption::{Encryption, KeyProvider, Keys, Method, Pbkdf2};
use terrane_state::file::encode;

use crate::{addr, set, state_of};

struct Fixed(u8);

impl KeyProvider for Fixed {
    fn create(&self) -> Result<(Vec<u8>, Vec<u8>), Diagnostic> {
        Ok((vec![self.0; 32], b"{}".to_vec()))
    }

    fn recover(&self, _: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        Ok(vec![self.0; 32])
    }
}

fn method(name: &str, key: u8) -> Method {
    Method::AesGcm { keys: Keys::new(name.into(), Box::new(Fixed(key))), aad: Vec::new() }
}

#[test]
fn opentofus_encrypted_state_opens_with_its_provider_instances() {
    let keys =
        Keys::new("key_provider.pbkdf2.main".into(), Box::new(Pbkdf2::new("a passphrase for the fixture".into())));
    let encryption = Encryption::new(vec![Method::AesGcm { keys, aad: vec![1, 2] }]);
    let (state, outdated) = encryption.open_state(include_bytes!("fixtures/opentofu-encrypted.json"), "f").unwrap();
    let provider = r#"provider["registry.opentofu.org/hashicorp/random"].each["a"]"#;
    assert_eq!(state.provider(&addr(r#"random_id.x["a"]"#)).unwrap().to_string(), provider);
    assert!(!outdated);
    let file: serde_json::Value = serde_json::from_slice(&encode(&state).unwrap()).unwrap();
    assert_eq!(file["resources"][0]["instances"][0]["provider"], provider);
    assert!(file["resources"][0].get("provider").is_none());
}

#[test]
fn a_fallback_reads_and_asks_for_a_rewrite_and_nothing_else_is_accepted() {
    let state = state_of([set("a.b", "secret")]);
    let sealed = Encryption::new(vec![method("old", 1)]).seal_state(&state).unwrap();
    let plain = encode(&state).unwrap();
    assert!(!String::from_utf8_lossy(&sealed).contains("secret"));
    let open =
        |methods, bytes: &[u8]| Encryption::new(methods).open_state(bytes, "f").map_err(|error| error.code.as_str());
    assert_eq!(open(vec![method("old", 1)], &sealed), Ok((state.clone(), false)));
    assert_eq!(open(vec![method("new", 2), method("old", 1)], &sealed), Ok((state.clone(), true)));
    assert_eq!(open(vec![method("new", 2), Method::Unencrypted], &plain), Ok((state, true)));
    assert_eq!(open(vec![method("old", 2)], &sealed), Err("wrong-key"));
    assert_eq!(open(vec![method("new", 1)], &sealed), Err("encrypted"));
    assert_eq!(open(vec![method("old", 1)], &plain), Err("not-encrypted"));
    assert_eq!(open(vec![method("old", 1)], &sealed[..sealed.len() - 9]), Err("state-cut-short"));
}

#[test]
fn stored_parameters_cannot_ask_for_unbounded_work() {
    let metadata = br#"{"salt":"AA==","iterations":4000000000,"hash_function":"sha512","key_length":32}"#;
    assert_eq!(
        Pbkdf2::new("a passphrase for the fixture".into()).recover(metadata).unwrap_err().code.as_str(),
        "pbkdf2"
    );
}
