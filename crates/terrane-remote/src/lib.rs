//! State stores that are reached over a network. Internal to terrane, with no stable API.
//!
//! All calls block. Each cloud needs a dozen requests, which go through terrane-net's client.
//!
//! To add a backend:
//! 1. Give it a module here with a `KIND`: its name, its arguments and the function that builds it. `http.rs` is the
//!    smallest example.
//! 2. For an object store, implement `bucket::Bucket` and `bucket_store::Access`, which bring the lock, the journal and
//!    workspaces with them. For anything else, implement `terrane_backend::Backend` and `Store`.
//! 3. List the `KIND` in `terrane-project/src/backend/kinds.rs`, describe it in `docs/backends.md`, and
//!    add it to the contract suite, `scripts/full/backends`.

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
