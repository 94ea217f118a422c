//! How downloads and state stores reach a server: proxies, TLS and the HTTP agent built on both. Internal to terrane,
//! with no stable API.
//!
//! The aim is to connect wherever the peers do. They use Go's library, which is more lenient about certificates than
//! rustls, and treats proxies differently from ureq.

mod agent;
mod certificate;
mod forward;
mod proxy;
mod retry;
mod tls;
mod verifier;

pub use agent::{agent, tls_fault};
pub use proxy::Proxies;
pub use retry::retry_after;
pub use tls::{Checks, Identity, InvalidTls, Tls};
