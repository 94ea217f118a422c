//! Links a release build for Linux at a fixed address, unless `TERRANE_PIE` is set.
//!
//! Otherwise the loader patches 60,000 pointers at each start, which is a third of a small plan. The heap, the stacks and
//! the libraries still get random addresses.

fn main() {
    let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|given| given == value);
    let is_for_linux = is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu");
    if is("PROFILE", "release") && is_for_linux && std::env::var_os("TERRANE_PIE").is_none() {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-env-changed=TERRANE_PIE");
}
