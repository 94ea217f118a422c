//! Every call that depends on the operating system. Internal to terrane, with no stable API.
//!
//! The public modules name what terrane needs, in types that any system could supply, and `unix` supplies it. A port
//! adds a module beside that one. No other crate uses `std::os`, `libc` or signals, and `tests/boundary.rs` holds them
//! to that.

pub mod files;
pub mod process;
pub mod signals;
#[cfg(feature = "sockets")]
pub mod sockets;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
use unix as system;

#[cfg(not(unix))]
compile_error!("terrane-os has an implementation only for Unix systems");
