//! `expect_failures`: which failed conditions a run wants, and which of those it has seen.

use terrane_base::addr::InstanceAddr;
use terrane_base::{Diagnostic, Diagnostics, Severity};
use terrane_config::{Config, Spanned};
use terrane_state::{CheckResult, CheckStatus};

use terrane_engine::Rule;

use crate::undecided;

pub(crate) const MISSING: &str = "missing-failure";

pub(crate) struct Expected<'a> {
    config: &'a Config,
    /// Each address, and whether it has failed.
    wanted: Vec<(&'a Spanned<String>, bool)>,
}

impl<'a> Expected<'a> {
    pub fn new(config: &'a Config, addresses: &'a [Spanned<String>]) -> Self {
        Self { config, wanted: addresses.iter().map(|address| (address, false)).collect() }
    }

    /// Drops the failures that are expected. Any other failure of a `check` block becomes an error.
    pub fn sift(&mut self, found: Diagnostics, checks: &[CheckResult]) -> Diagnostics {
        let unexpected = found.into_iter().filter_map(|mut found| {
            let check = self.failed_check(&found, checks);
            if check.is_some() {
                found.severity = Severity::Error;
            }
            let failed = check.or_else(|| failed_object(&found).map(str::to_owned));
            let mut is_expected = false;
            for (_, seen) in self.wanted.iter_mut().filter(|it| failed.as_ref().is_some_and(|f| covers(&it.0.value, f)))
            {
                (*seen, is_expected) = (true, true);
            }
            (!is_expected).then_some(found)
        });
        unexpected.collect()
    }

    /// The diagnostics of a plan that is to be applied. Its `check` blocks are judged after the apply.
    pub fn before_apply(&self, found: Diagnostics, checks: &[CheckResult]) -> Diagnostics {
        let kept = found.into_iter().filter(|found| found.is_error() || self.failed_check(found, checks).is_none());
        kept.map(|found| match failed_object(&found).filter(|_| found.is_error()) {
            Some(failed) if self.wanted.iter().any(|(address, _)| covers(&address.value, failed)) => found.help(
                "This failure is expected, but it came in the plan, so nothing was applied. Use `command = plan`.",
            ),
            _ => found,
        })
        .collect()
    }

    pub fn missing(&self) -> Diagnostics {
        let unseen = self.wanted.iter().filter(|(_, seen)| !seen).map(|(address, _)| {
            Diagnostic::error(MISSING, "Missing expected failure")
                .detail(format!("No condition of {} failed in this run.", address.value))
                .at(&address.span)
                .help("Give the run values that break one, or take it out of `expect_failures`.")
        });
        unseen.collect()
    }

    /// The `check` block whose assertion or own data source the diagnostic reports as failed.
    fn failed_check(&self, found: &Diagnostic, checks: &[CheckResult]) -> Option<String> {
        let address = found.address.as_ref()?;
        if found.code == Rule::Assertion.code() || found.code == undecided::CODE {
            return Some(address.clone());
        }
        let data: InstanceAddr = address.parse().ok()?;
        let check = format!("{}check.{}", data.module.prefix(), self.config.resource(&data.block())?.check.as_ref()?);
        let mut objects = checks.iter().flat_map(|result| &result.objects);
        objects
            .any(|it| it.object_addr == check && matches!(it.status, CheckStatus::Fail | CheckStatus::Error))
            .then_some(check)
    }
}

fn failed_object(found: &Diagnostic) -> Option<&str> {
    let rules = [Rule::Validation, Rule::Precondition, Rule::Postcondition];
    found.address.as_deref().filter(|_| rules.iter().any(|rule| rule.code() == found.code))
}

/// A resource stands for all its instances.
fn covers(expected: &str, failed: &str) -> bool {
    failed.strip_prefix(expected).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}
