//! What a running command is given besides its flags, and how it opens the root.

use std::path::PathBuf;
use std::sync::Arc;

use terrane_base::{Diagnostics, RootDir};
use terrane_project::{Backend, Environment, Root, Settings, StateOptions};

use super::Args;
use super::flags::Variables;
use crate::operator::Person;
use crate::ui::Ui;

/// The process is already in the directory that `-chdir` names.
pub struct Context {
    pub ui: Ui,
    pub args: Args,
    /// Where terrane was started, before `-chdir`: the value of `path.cwd`.
    pub original_dir: PathBuf,
}

impl Context {
    /// The root in the process's directory, with the process's environment.
    pub fn settings(&self, variables: &Variables) -> Settings {
        Settings {
            original_dir: Some(self.original_dir.clone()),
            variables: variables.sources(),
            ..Settings::new(RootDir::CURRENT, Environment::of_process(), Arc::new(Person(self.ui)))
        }
    }

    /// The same, for a command that takes `-test-directory`.
    pub fn settings_with_tests(&self, variables: &Variables, test_directory: &Option<String>) -> Settings {
        let mut settings = self.settings(variables);
        if let Some(directory) = test_directory {
            settings.test_directory.clone_from(directory);
        }
        settings
    }

    /// For a command that needs only the state.
    pub fn backend(&self, variables: &Variables, options: &StateOptions) -> Result<Backend, Diagnostics> {
        Root::load(self.settings(variables))?.backend(options)
    }
}
