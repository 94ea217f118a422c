//! Values for test files, which may use names that the root module does not declare.

use terrane_base::Diagnostics;
use terrane_config::{Variable, join_path};
use terrane_engine::Input;

use super::sources::Gathered;
use crate::Settings;

pub struct TestVariables {
    everywhere: Gathered,
    /// The test directory's own automatic files. For the tests in it they beat every other source, as in the peers.
    in_directory: Gathered,
    directory: String,
}

impl TestVariables {
    pub fn read(settings: &Settings) -> Result<Self, Diagnostics> {
        let directory = settings.clean_test_directory();
        let in_directory =
            if directory == "." { Gathered::default() } else { Gathered::automatic_in(settings, &directory) };
        let everywhere = Gathered::all(settings, None);
        let errors: Diagnostics = everywhere.diagnostics.iter().chain(&*in_directory.diagnostics).cloned().collect();
        if errors.has_errors() { Err(errors) } else { Ok(Self { everywhere, in_directory, directory }) }
    }

    /// The value of a name in a test file. With no declaration, text is a string.
    pub fn get(&self, file: &str, name: &str, declared: Option<&Variable>) -> Result<Option<Input>, Diagnostics> {
        if join_path(file, "..") == self.directory
            && let Some(setting) = self.in_directory.get(name)
        {
            return setting.input(declared).map(Some);
        }
        self.everywhere.get(name).map(|setting| setting.input(declared)).transpose()
    }
}
