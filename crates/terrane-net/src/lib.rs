//! The HTTP client of the installer and the remote state stores, with its proxies, TLS and retry policy. Internal to
//! terrane, with no stable API.
//!
//! The aim is to connect wherever the peers do. They use Go's library, which is more lenient about certificates than
//! rustls, and treats proxies differently from ureq.

mod agent;
mod certificate;
mod client;
mod fault;
mod forward;
mod proxy;
mod request;
mod retry;
mod tls;
mod verifier;

pub use client::{Client, ClientOptions, Response};
pub use fault::{Fault, FaultKind};
pub use proxy::Proxies;
pub use request::{Request, escape, without_credentials};
pub use retry::{Attempt, RetryPolicy, retry_after};
pub use tls::{Checks, Identity, InvalidTls, Tls};
pub use ureq::http::{HeaderMap, StatusCode};
