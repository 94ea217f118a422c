//! A project's test files.

use std::sync::Arc;

use terrane_base::Diagnostics;
use terrane_config::{Suite, TEST_DIRECTORY, join_path};

use super::{Project, Root};
use crate::cli::Context;

pub(super) fn test_directory(cx: &Context) -> String {
    join_path(".", cx.args.value("test-directory").unwrap_or(TEST_DIRECTORY))
}

impl Root<'_> {
    pub fn test_directory(&self) -> String {
        test_directory(self.cx)
    }

    pub fn has_tests(&self) -> bool {
        !self.load_suite(&mut Diagnostics::new()).files.is_empty()
    }

    /// The test files, with the helper modules that are installed.
    pub fn load_suite(&self, diagnostics: &mut Diagnostics) -> Suite {
        self.early(|inputs| self.installation.load_suite(&self.test_directory(), inputs, diagnostics))
    }
}

impl<'a> Project<'a> {
    /// Leaves to each run the checks that depend on the providers that it is given.
    pub fn load_for_tests(cx: &'a Context) -> Result<Self, Diagnostics> {
        let (mut root, mut found) = (Root::load(cx)?, Diagnostics::new());
        let config = root.early(|inputs| root.installation.load_calls(root.module.clone(), inputs, &mut found));
        root.note(found)?;
        Ok(Self { root, config: Arc::new(config) })
    }

    /// The test files, checked against the configuration and the installed providers.
    pub fn suite(&mut self) -> Result<Suite, Diagnostics> {
        let mut found = Diagnostics::new();
        let suite = self.load_suite(&mut found);
        if !found.has_errors() {
            suite.check(&self.config, &mut found);
            for helper in suite.helpers() {
                found.keep(self.installation.providers(helper));
            }
        }
        self.root.note(found).map(|()| suite)
    }
}
