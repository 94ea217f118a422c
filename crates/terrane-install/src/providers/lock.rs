//! `.terraform.lock.hcl`, read and written as the peers do.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use terrane_base::addr::ProviderSource;
use terrane_base::{Code, Diagnostic, Diagnostics, RootDir, SourceFile, Span, quote};
use terrane_config::{Constraints, Version};
use terrane_syntax::{Block, Expr, Schema, decode_source, parse_native};

use super::checksum::Hashes;
use crate::dirs::{read_optional, write_whole};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

/// The peers reserve `module` blocks for later use, and skip them.
const FILE: Schema = Schema { blocks: &[("provider", &["source"]), ("module", &["path"])], ..Schema::EMPTY };
const PROVIDER: Schema = Schema { required: &["version"], optional: &["constraints", "hashes"], blocks: &[] };

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock {
    pub providers: BTreeMap<ProviderSource, LockedProvider>,
    /// Whether the header names `tofu init`. A rewrite keeps this, since it chooses the form of a plan's JSON.
    pub by_opentofu: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockedProvider {
    pub version: Version,
    /// For people to read; the configuration's own constraints are what counts.
    pub constraints: Constraints,
    /// A package must match one of these.
    pub hashes: Hashes,
}

impl Lock {
    pub(crate) fn read(root_dir: &RootDir) -> Result<Self, Diagnostics> {
        match read_optional(&root_dir.join(LOCK_FILE))? {
            Some(bytes) => Self::parse(&decode_source(LOCK_FILE, bytes)?),
            None => Ok(Self::default()),
        }
    }

    /// Whether both allow the same packages. As in the peers, a change of constraints alone does not rewrite the file.
    pub fn selects_same(&self, other: &Self) -> bool {
        fn selections(lock: &Lock) -> impl Iterator<Item = (&ProviderSource, &Version, &Hashes)> {
            lock.providers.iter().map(|(source, locked)| (source, &locked.version, &locked.hashes))
        }
        selections(self).eq(selections(other))
    }

    pub fn write(&self, root_dir: &RootDir) -> Result<(), Diagnostic> {
        let path = root_dir.join(LOCK_FILE);
        // The file may be a link to one that several directories share.
        let path = std::fs::canonicalize(&path).unwrap_or(path);
        write_whole(&path, self.to_string().as_bytes())
    }

    pub(crate) fn parse(file: &Arc<SourceFile>) -> Result<Self, Diagnostics> {
        let (mut lock, mut diagnostics) = (Self::default(), Diagnostics::new());
        let content = parse_native(file, &mut diagnostics).content(&FILE, &mut diagnostics);
        lock.by_opentofu = file.text().lines().next().is_some_and(|header| header.contains("\"tofu init\""));
        for block in content.blocks_of("provider") {
            let entry = entry(block, &mut diagnostics);
            let Some((source, locked)) = diagnostics.keep(entry).flatten() else { continue };
            if lock.providers.insert(source, locked).is_some() {
                diagnostics.push(invalid(&block.header, "This provider has an entry already"));
            }
        }
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(lock) }
    }
}

fn entry(block: &Block, diagnostics: &mut Diagnostics) -> Result<Option<(ProviderSource, LockedProvider)>, Diagnostic> {
    fn read<T: std::str::FromStr<Err: fmt::Display>>(expr: &Expr) -> Result<T, Diagnostic> {
        let text = expr.as_string().ok_or_else(|| invalid(expr.span(), "This must be a plain string"))?;
        text.parse().map_err(|error| invalid(expr.span(), error))
    }
    let content = block.body.content(&PROVIDER, diagnostics);
    let source = block.labels[0].text.parse().map_err(|error| invalid(&block.header, error))?;
    let Some(version) = content.expr("version") else { return Ok(None) };
    let hashes = content.expr("hashes").map(Expr::static_list).transpose()?.unwrap_or_default();
    let locked = LockedProvider {
        version: read(version)?,
        constraints: content.expr("constraints").map(read).transpose()?.unwrap_or_default(),
        hashes: hashes.iter().map(read).collect::<Result<_, _>>()?,
    };
    Ok(Some((source, locked)))
}

fn invalid(span: &Span, reason: impl fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::InvalidLockFile, "Invalid dependency lock file")
        .detail(format!("{reason}."))
        .at(span)
        .help("Restore the file from version control, or delete the entry and run `terrane init`.")
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let other_writer = if self.by_opentofu { " or \"tofu init\"" } else { "" };
        writeln!(f, "# This file is maintained automatically by \"terrane init\"{other_writer}.")?;
        writeln!(f, "# Keep it in version control. Changes made by hand may be overwritten.")?;
        for (source, LockedProvider { version, constraints, hashes }) in &self.providers {
            writeln!(f, "\nprovider \"{source}\" {{")?;
            if constraints.is_empty() {
                writeln!(f, "  version = \"{version}\"")?;
            } else {
                writeln!(f, "  version     = \"{version}\"\n  constraints = \"{constraints}\"")?;
            }
            if !hashes.is_empty() {
                let lines: String = hashes.iter().map(|hash| format!("    {},\n", quote(hash))).collect();
                writeln!(f, "  hashes = [\n{lines}  ]")?;
            }
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRIES: &str = r#"
provider "example.com/acme/widget" {
  version = "1.0.0-beta"
}

provider "registry.terraform.io/hashicorp/null" {
  version     = "3.3.0"
  constraints = ">= 3.0.0, ~> 3.1"
  hashes = [
    "h1:i6oZOXatQdMCqCJMYVQ/OZSPiiJ7vCYB9PF/BIEeXK8=",
    "zh:00",
  ]
}
"#;

    fn parse(text: &str) -> Result<Lock, Diagnostics> {
        Lock::parse(&SourceFile::new(LOCK_FILE, text))
    }

    #[test]
    fn a_lock_file_is_written_as_it_was_read() {
        assert!(parse(&ENTRIES.replace('\n', "\r\n")).unwrap().to_string().ends_with(ENTRIES));
    }

    #[test]
    fn damage_is_refused_with_its_line() {
        let damaged =
            [(ENTRIES.replace("3.3.0", "../3"), 7), (ENTRIES.repeat(2), 15), (ENTRIES.replace("\"zh:00\"", "1"), 11)];
        for (text, line) in damaged {
            assert_eq!(parse(&text).unwrap_err()[0].span.as_ref().unwrap().line(), line);
        }
    }
}
