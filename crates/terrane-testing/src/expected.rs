//! `expect_failures`: which failed conditions a run wants, and which of those it has seen.

use terrane_base::addr::InstanceAddr;
use terrane_base::{Code, Diagnostic, Diagnostics, Severity};
use terrane_config::{Config, Spanned};
use terrane_state::{CheckResult, CheckStatus};

use terrane_engine::Rule;

pub(crate) struct Expected<'a> {
    config: &'a Config,
    wanted: Vec<Failure<'a>>,
}

struct Failure<'a> {
    address: &'a Spanned<String>,
    is_seen: bool,
}

impl<'a> Expected<'a> {
    pub fn new(config: &'a Config, addresses: &'a [Spanned<String>]) -> Self {
        Self { config, wanted: addresses.iter().map(|address| Failure { address, is_seen: false }).collect() }
    }

    /// Drops the failures that are expected. Any other failure of a `check` block becomes an error.
    pub fn drop_expected(&mut self, found: Diagnostics, checks: &[CheckResult]) -> Diagnostics {
        let mut unexpected = Diagnostics::new();
        for mut found in found {
            let check = self.failed_check(&found, checks);
            if check.is_some() {
                found.severity = Severity::Error;
            }
            let mut is_expected = false;
            if let Some(failed) = check.as_deref().or_else(|| failed_object(&found)) {
                for wanted in self.wanted.iter_mut().filter(|it| covers(&it.address.value, failed)) {
                    wanted.is_seen = true;
                    is_expected = true;
                }
            }
            if !is_expected {
                unexpected.push(found);
            }
        }
        unexpected
    }

    /// The diagnostics of a plan that is to be applied. Its `check` blocks are judged after the apply.
    pub fn before_apply(&self, found: Diagnostics, checks: &[CheckResult]) -> Diagnostics {
        let is_wanted = |failed: &str| self.wanted.iter().any(|it| covers(&it.address.value, failed));
        let mut kept = Diagnostics::new();
        for mut found in found {
            if !found.is_error() && self.failed_check(&found, checks).is_some() {
                continue;
            }
            if found.is_error() && failed_object(&found).is_some_and(is_wanted) {
                found = found.help(
                    "This failure is expected, but it came in the plan, so nothing was applied. Use `command = plan`.",
                );
            }
            kept.push(found);
        }
        kept
    }

    pub fn missing(&self) -> Diagnostics {
        let unseen = self.wanted.iter().filter(|it| !it.is_seen).map(|Failure { address, .. }| {
            Diagnostic::error(Code::MissingFailure, "Missing expected failure")
                .detail(format!("No condition of {} failed in this run.", address.value))
                .at(&address.span)
                .help("Give the run values that break one, or take it out of `expect_failures`.")
        });
        unseen.collect()
    }

    /// The `check` block whose assertion or own data source the diagnostic reports as failed.
    fn failed_check(&self, found: &Diagnostic, checks: &[CheckResult]) -> Option<String> {
        let address = found.address.as_ref()?;
        if found.code == Rule::Assertion.code() || found.code == Code::CheckUndecided {
            return Some(address.clone());
        }
        let data: InstanceAddr = address.parse().ok()?;
        let check = format!("{}check.{}", data.module.prefix(), self.config.resource(&data.block())?.check.as_ref()?);
        let mut objects = checks.iter().flat_map(|result| &result.objects);
        let has_failed =
            objects.any(|it| it.object_addr == check && matches!(it.status, CheckStatus::Fail | CheckStatus::Error));
        if has_failed { Some(check) } else { None }
    }
}

fn failed_object(found: &Diagnostic) -> Option<&str> {
    let rules = [Rule::Validation, Rule::Precondition, Rule::Postcondition];
    if rules.iter().any(|rule| rule.code() == found.code) { found.address.as_deref() } else { None }
}

/// A resource stands for all its instances.
fn covers(expected: &str, failed: &str) -> bool {
    failed.strip_prefix(expected).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}
