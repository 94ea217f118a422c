//! The proxy rules and TLS provider that downloads and state stores share. Internal to terrane, with no stable API.

mod proxy;

use std::sync::Arc;

pub use proxy::Proxies;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
pub fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
