//! This process, and the programs that it starts.

pub use crate::system::child::TiedChild;
pub use crate::system::open_files::{keep_original_open_file_limit, raise_open_file_limit};
pub use crate::system::process::{SHELL, user_id, was_interrupted};
