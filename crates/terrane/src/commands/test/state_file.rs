//! One state of a test on disk: a state file, and beside it a journal of what has happened since that was written.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use terrane_backend::{Directory, SideFiles, write_private};
use terrane_base::{Code, Diagnostic};
use terrane_state::encryption::Encryption;
use terrane_state::journal::{self, Journal, Position};
use terrane_state::{Record, State};

#[derive(Clone)]
pub struct StateFile {
    pub path: PathBuf,
    /// That of the journal's next group.
    next: Position,
}

impl StateFile {
    pub fn at(path: PathBuf) -> Self {
        Self { path, next: Position { lock: "test".into(), follows: String::new(), sequence: 0 } }
    }

    /// Creates that have no outcome are in doubt.
    pub fn read(&self, encryption: &Encryption) -> Result<State, Diagnostic> {
        let bytes = fs::read(&self.path).map_err(failed("read", &self.path))?;
        let (mut state, _) = encryption.open_state(&bytes, &self.path.to_string_lossy())?;
        let ((directory, name), mut records) = (self.journal(), Journal::default());
        let place = directory.place_of(&name);
        records.add(&directory.get(&name)?.unwrap_or_default(), &place, encryption)?;
        records.replay(&mut state, &journal::digest(&bytes), &place)?;
        state.notes.abandon_in_flight();
        Ok(state)
    }

    pub fn write(&mut self, state: &State, encryption: &Encryption) -> Result<(), Diagnostic> {
        let bytes = encryption.seal_state(state)?;
        write_private(&self.path, &bytes)?;
        (self.next.follows, self.next.sequence) = (journal::digest(&bytes), 0);
        self.remove_journal()
    }

    pub fn append(&mut self, records: &[Record], encryption: &Encryption) -> Result<(), Diagnostic> {
        let (directory, name) = self.journal();
        directory.append(
            &name,
            self.next.sequence,
            &journal::encode_group(&self.next, &State::default(), records, encryption)?,
        )?;
        self.next.sequence += 1;
        Ok(())
    }

    pub fn remove(&self) -> Result<(), Diagnostic> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failed("remove", &self.path)(error)),
            _ => self.remove_journal(),
        }
    }

    /// For a state with no journal. It moves by a link, which replaces no file, and stays where none can be made.
    pub fn move_to_first_free(&mut self, names: impl Iterator<Item = String>) {
        let mut links = names.map(|name| fs::hard_link(&self.path, &name).map(|()| name));
        let is_taken = |error: &std::io::Error| error.kind() == ErrorKind::AlreadyExists;
        if let Some(Ok(name)) = links.find(|link| !link.as_ref().is_err_and(is_taken)) {
            _ = fs::remove_file(std::mem::replace(&mut self.path, name.into()));
        }
    }

    fn journal(&self) -> (Directory, String) {
        let (path, name) = (Path::new(".").join(&self.path), self.path.file_name().unwrap_or_default());
        (Directory(path.parent().unwrap_or(&path).into()), format!("{}.journal", name.display()))
    }

    fn remove_journal(&self) -> Result<(), Diagnostic> {
        let (directory, name) = self.journal();
        Ok(directory.remove(&[name])?)
    }
}

pub fn failed(action: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Diagnostic + use<> {
    let what = format!("terrane could not {action} {}", path.display());
    move |error| {
        Diagnostic::error(Code::TestStateFile, "Cannot use a test's state file")
            .detail(format!("{what}: {error}."))
            .help("Check the path and its permissions. TF_DATA_DIR sets where a running test keeps its states.")
    }
}
