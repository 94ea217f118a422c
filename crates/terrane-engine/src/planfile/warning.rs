//! A plan's warnings as its file keeps them, so that whoever reviews the file sees what its maker saw.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use terrane_base::{Code, Diagnostic, Span};
use terrane_config::Config;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedWarning {
    code: String,
    summary: String,
    detail: String,
    help: Vec<String>,
    address: Option<String>,
    /// The name of one of the plan's files, and the bytes in it.
    at: Option<(String, Range<usize>)>,
}

impl From<&Diagnostic> for SavedWarning {
    fn from(warning: &Diagnostic) -> Self {
        Self {
            code: warning.code.to_string(),
            summary: warning.summary.clone(),
            detail: warning.detail.clone(),
            help: warning.help.clone(),
            address: warning.address.clone(),
            at: warning.span.as_ref().map(|span| (span.file().name().to_owned(), span.range())),
        }
    }
}

impl SavedWarning {
    pub fn has_code(&self, code: Code) -> bool {
        self.code == code.as_str()
    }

    /// The warnings again, placed in the configuration that the plan holds.
    pub fn restore_all(warnings: &[Self], config: &Config) -> Vec<Diagnostic> {
        let files = config.modules().values().flat_map(|module| &module.files);
        let files: std::collections::BTreeMap<_, _> = files.map(|file| (file.name(), file)).collect();
        let restore = |saved: &Self| {
            // Another release may have saved a warning that this one does not give.
            let code = Code::named(&saved.code).unwrap_or(Code::SavedWarning);
            let mut warning = Diagnostic::warning(code, &*saved.summary).detail(&*saved.detail);
            warning.help.clone_from(&saved.help);
            warning.address.clone_from(&saved.address);
            if let Some((name, range)) = &saved.at
                && let Some(file) = files.get(&**name)
                && file.text().get(range.clone()).is_some()
            {
                warning = warning.at(&Span::new(file, range.clone()));
            }
            warning
        };
        warnings.iter().map(restore).collect()
    }
}
