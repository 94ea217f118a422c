//! State stores that are reached over a network. Internal to terrane, with no stable API.
//!
//! All calls block. Each cloud needs a dozen requests, which go through terrane-net's client.

pub mod aws;
pub mod azure;
mod bucket;
mod bucket_store;
mod client;
pub mod google;
pub mod http;
mod lock_cells;
pub mod postgres;
mod token;
mod xml;

use terrane_backend::StoreResult as Result;
