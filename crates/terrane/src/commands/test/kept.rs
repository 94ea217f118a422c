//! The files that hold a test's real objects for as long as there are any, so that no way of ending forgets one.
//!
//! While the tests run, the files are in a locked directory under `.terraform/tests`. One whose objects could not be
//! destroyed moves to the working directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use terrane_backend::write_private;
use terrane_base::Diagnostic;
use terrane_state::State;
use terrane_state::encryption::Encryption;

use crate::view::test::clean_up_command;

pub struct Kept {
    all_runs: PathBuf,
    encryption: Encryption,
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    /// This process's directory, once it has one, and the handle that locks it.
    own: Option<(PathBuf, File)>,
    /// By state key.
    paths: BTreeMap<String, PathBuf>,
    made: usize,
    /// The file that `-clean-up` names, which stays where it is.
    resumed: Option<PathBuf>,
}

impl Kept {
    pub fn new(data_dir: &Path, encryption: Encryption) -> Self {
        Self { all_runs: data_dir.join("tests"), encryption, files: Mutex::default() }
    }

    pub fn resume(&self, path: &str) -> Result<State, Diagnostic> {
        let bytes = fs::read(path).map_err(failed("read", Path::new(path)))?;
        self.files.lock().resumed = Some(path.into());
        Ok(self.encryption.open_state(&bytes, path)?.0)
    }

    pub fn keep(&self, key: &str, state: Option<&State>) -> Result<(), Diagnostic> {
        let files = &mut *self.files.lock();
        let path = match files.resumed.as_ref().or(files.paths.get(key)) {
            Some(path) => path.clone(),
            None => self.new_path(files)?,
        };
        let Some(state) = state else {
            files.paths.remove(key);
            return fs::remove_file(&path).map_err(failed("remove", &path));
        };
        write_private(&path, &self.encryption.seal_state(state)?)?;
        files.paths.insert(key.to_owned(), path);
        Ok(())
    }

    fn new_path(&self, files: &mut Files) -> Result<PathBuf, Diagnostic> {
        let dir = match &files.own {
            Some((dir, _)) => dir.clone(),
            None => {
                let dir = self.all_runs.join(format!("{}-{}", jiff::Timestamp::now().as_second(), std::process::id()));
                let handle =
                    fs::create_dir_all(&dir).and_then(|()| File::open(&dir)).map_err(failed("create", &dir))?;
                // Without the lock, another test only takes this one for dead, and warns.
                _ = handle.lock();
                files.own.insert((dir, handle)).0.clone()
            }
        };
        files.made += 1;
        Ok(dir.join(format!("{}.tfstate", files.made)))
    }

    /// Gives a state that still holds objects to the user, and says where it is.
    pub fn hand_over(&self, key: &str) -> Option<PathBuf> {
        self.files.lock().hand_over(key)
    }

    /// Hands every state over, as the process is about to end.
    pub fn abandon(&self) -> Vec<PathBuf> {
        let files = &mut *self.files.lock();
        let keys: Vec<_> = files.paths.keys().cloned().collect();
        // An operation that ends in the meantime is still stored in the same file.
        keys.into_iter()
            .filter_map(|key| files.hand_over(&key).inspect(|path| _ = files.paths.insert(key, path.clone())))
            .collect()
    }

    /// A warning of the states of tests that were killed.
    pub fn of_dead_runs(&self) -> Option<Diagnostic> {
        let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let dead =
            entries(&self.all_runs).filter(|dir| File::open(dir).is_ok_and(|handle| handle.try_lock_shared().is_ok()));
        let mut states: Vec<_> = dead
            .flat_map(|dir| entries(&dir).collect::<Vec<_>>())
            .filter(|path| path.extension().is_some_and(|it| it == "tfstate"))
            .collect();
        states.sort();
        let commands: String = states.iter().rev().map(|path| format!("\n  {}", clean_up_command(path))).collect();
        (!states.is_empty()).then(|| {
            Diagnostic::warning("test-killed", "An earlier test left objects behind")
                .detail("It was ended before it could destroy what it had made.")
                .help(format!("Destroy them:{commands}"))
        })
    }
}

impl Files {
    fn hand_over(&mut self, key: &str) -> Option<PathBuf> {
        let path = self.paths.remove(key)?;
        if self.resumed.is_some() {
            return Some(path);
        }
        let numbered = (2..).map(|number| format!("errored_test.{number}.tfstate"));
        let mut names = ["errored_test.tfstate".to_owned()].into_iter().chain(numbered);
        // A link replaces no file. Where none can be made, the state is as good in the place that it has.
        let is_taken = |error: &std::io::Error| error.kind() == std::io::ErrorKind::AlreadyExists;
        let linked = names.find_map(|name| {
            Some(fs::hard_link(&path, &name).map(|()| name)).filter(|it| !it.as_ref().is_err_and(is_taken))
        });
        Some(match linked {
            Some(Ok(name)) => {
                _ = fs::remove_file(&path);
                name.into()
            }
            _ => path,
        })
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        // This fails, as it should, if a state is still there.
        _ = self.own.as_ref().map(|(dir, _)| fs::remove_dir(dir));
    }
}

fn failed(action: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Diagnostic {
    let what = format!("terrane could not {action} {}", path.display());
    move |error| {
        Diagnostic::error("test-state-file", "Cannot use a test's state file")
            .detail(format!("{what}: {error}."))
            .help("Check the path and its permissions. TF_DATA_DIR sets where a running test keeps its states.")
    }
}
