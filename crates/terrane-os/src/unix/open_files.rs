//! The limit on open files. Each running provider takes several, and the usual soft limit is as low as 256.
//!
//! As in the peers, terrane raises its own limit, and the programs that it starts get the original one: some use
//! `select`, which fails on a high descriptor, and some close every descriptor up to the limit.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use libc::rlimit;

/// macOS refuses more than this, even when the hard limit is infinite.
const MACOS_MOST: libc::rlim_t = 10240;

static ORIGINAL: OnceLock<rlimit> = OnceLock::new();

/// Raises the soft limit as far as the system allows.
pub fn raise_open_file_limit() {
    let Some(original) = limit() else { return };
    for wanted in [original.rlim_max, MACOS_MOST] {
        if wanted > original.rlim_cur && set_limit(&rlimit { rlim_cur: wanted, ..original }).is_ok() {
            _ = ORIGINAL.set(original);
            return;
        }
    }
}

#[expect(unsafe_code, reason = "a child's limit can only be set between fork and exec")]
pub fn keep_original_open_file_limit(command: &mut Command) {
    let Some(&original) = ORIGINAL.get() else { return };
    // SAFETY: the closure allocates nothing and makes one system call.
    unsafe {
        command.pre_exec(move || {
            _ = set_limit(&original);
            Ok(())
        });
    }
}

#[expect(unsafe_code, reason = "the standard library has no resource limits")]
fn limit() -> Option<rlimit> {
    let mut limit = rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live value of the type that the call fills.
    let status = unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    if status == 0 { Some(limit) } else { None }
}

#[expect(unsafe_code, reason = "the standard library has no resource limits")]
fn set_limit(limit: &rlimit) -> io::Result<()> {
    // SAFETY: the pointer is to a live value of the type that the call reads.
    let status = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, limit) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
