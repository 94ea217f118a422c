//! `terrane fmt`. Scripts rely on the peers' exit codes: 2 for an error, and 3 when `-check` finds work to do.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use similar::TextDiff;
use terrane_base::{Code, Diagnostic, Diagnostics};
use terrane_syntax::{MAX_FILE_BYTES, decode_source, format};

use crate::cli::{Command, Context, Exit, Flag, Handler, Outcome, declare_flags};
use crate::view;

pub const COMMAND: Command = Command {
    name: "fmt",
    summary: "Lay files out in the standard style",
    operands: "[TARGET...]",
    about: "Rewrites configuration, variables and test files in the standard style, and lists those that changed. \
            A target is a file, a directory (by default the current one), or - for standard input. \
            JSON files are left alone.",
    example: "terrane fmt -check -diff -recursive",
    run: &Handler(run),
};

declare_flags! {
    struct Flags {
        check: bool = Flag::switch("check", "Change nothing, and exit 3 if a file needs formatting."),
        diff: bool = Flag::switch("diff", "Show the changes."),
        recursive: bool = Flag::switch("recursive", "Go into subdirectories too."),
        list: bool = Flag::on_by_default("list", "With -list=false, do not name the files that differ."),
        write: bool = Flag::on_by_default("write", "With -write=false, do not change any file."),
    }
}

const ENDINGS: &[&str] = &[".tf", ".tofu", ".tfvars", ".tftest.hcl", ".tofutest.hcl", ".tfmock.hcl", ".tfquery.hcl"];
const STDIN: &str = "<stdin>";

struct Formatter<'a> {
    cx: &'a Context,
    list: bool,
    write: bool,
    diff: bool,
    recursive: bool,
    /// Whether the formatted text itself is the output.
    print: bool,
    any_differ: bool,
    errors: Diagnostics,
}

fn run(cx: &Context, flags: &Flags) -> Outcome {
    let targets: Vec<&str> = cx.args.operands.iter().map(String::as_str).collect();
    let (check, piped) = (flags.check, targets.first() == Some(&"-"));
    let list = flags.list && !piped;
    let write = flags.write && !piped && !check;
    // As in the peers, `-check` says nothing at all when there is no list.
    let diff = flags.diff && (list || !check);
    let print = !(list || write || diff || check);
    let mut formatter = Formatter {
        cx,
        list,
        write,
        diff,
        recursive: flags.recursive,
        print,
        any_differ: false,
        errors: Diagnostics::new(),
    };
    if piped {
        let result = formatter.text(STDIN, io::stdin());
        formatter.errors.keep(result);
    } else {
        let targets = if targets.is_empty() { vec!["."] } else { targets };
        for target in targets {
            let result = formatter.target(Path::new(target));
            formatter.errors.keep(result);
        }
    }
    view::diagnostics(&cx.ui, &formatter.errors);
    Ok(match formatter {
        _ if formatter.errors.has_errors() => Exit::Changes,
        Formatter { any_differ: true, .. } if check => Exit::Unfinished,
        _ => Exit::Success,
    })
}

impl Formatter<'_> {
    fn target(&mut self, path: &Path) -> Result<(), Diagnostics> {
        if fs::metadata(path).map_err(|error| failed("read", path, &error))?.is_dir() {
            self.directory(path)
        } else if has_known_ending(path) {
            self.file(path)
        } else {
            Err(Diagnostic::error(Code::FmtFileType, "This kind of file cannot be formatted")
                .detail(format!("The name of {} ends in none of {}.", path.display(), ENDINGS.join(", ")))
                .help("To format other HCL, pipe it in:\n  terrane fmt - < FILE")
                .into())
        }
    }

    fn directory(&mut self, directory: &Path) -> Result<(), Diagnostics> {
        let entries = fs::read_dir(directory).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut entries = entries.map_err(|error| failed("read", directory, &error))?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            // A link to a directory is not followed, so no walk can loop.
            let result = match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") => continue,
                true if self.recursive => self.directory(&path),
                false if has_known_ending(&path) => self.file(&path),
                _ => continue,
            };
            self.errors.keep(result);
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), Diagnostics> {
        let file = fs::File::open(path).map_err(|error| failed("read", path, &error))?;
        match self.text(&shown(path).to_string_lossy(), file)? {
            Some(formatted) if self.write => fs::write(path, formatted).map_err(|error| failed("write", path, &error)),
            _ => Ok(()),
        }
    }

    /// Reports on one input, and returns its formatted text if that differs.
    fn text(&mut self, name: &str, input: impl Read) -> Result<Option<String>, Diagnostics> {
        let mut bytes = Vec::new();
        let read = input.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| failed("read", Path::new(name), &error))?;
        let formatted = format(&decode_source(name, bytes.clone())?)?;
        let differs = bytes != formatted.as_bytes();
        self.any_differ |= differs;
        if differs && self.list {
            self.cx.ui.println(name);
        }
        if differs && self.diff {
            let before = String::from_utf8_lossy(&bytes);
            let diff = TextDiff::from_lines(&*before, &*formatted);
            self.cx.ui.print(diff.unified_diff().header(&format!("old/{name}"), &format!("new/{name}")));
        }
        if self.print {
            // As in the peers, what is printed always ends its line.
            self.cx.ui.println(formatted.strip_suffix('\n').unwrap_or(&formatted));
        }
        Ok(if differs { Some(formatted) } else { None })
    }
}

fn has_known_ending(path: &Path) -> bool {
    ENDINGS.iter().any(|ending| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
}

/// The path from the working directory, where it lies inside that.
fn shown(path: &Path) -> PathBuf {
    let here = if path.is_absolute() { std::env::current_dir().unwrap_or_default() } else { ".".into() };
    path.strip_prefix(here).unwrap_or(path).components().collect()
}

fn failed(action: &str, path: &Path, error: &io::Error) -> Diagnostics {
    Diagnostic::error(Code::FmtIo, format!("Failed to {action} {}", shown(path).display()))
        .detail(format!("The system reported: {error}."))
        .help("Check the path and its permissions.")
        .into()
}
