//! Changes that keep coming back.
//!
//! A change that may not last leaves a note in the state: one that undoes a drift, one that an impure call feeds, and
//! one whose result the provider stores differently. Any other change leaves none, and drops the note that its
//! instance had. A plan that would leave the same note again is proposing what the last apply already did.

mod impure;
mod note;
mod warning;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use terrane_base::Diagnostics;
use terrane_base::addr::InstanceAddr;
use terrane_provider::rules;
use terrane_state::{Record, Recorder};
use terrane_value::{Path, Value};

use note::{Note, Suspicion};
use terrane_engine::parts::{self, are_alike, differ, overlap, part};
use terrane_engine::walk::{MadeChange, Observer, Subject, Walk};
use terrane_engine::{Action, Change, Plan, Reason};
use warning::{Cause, Recurrences, Values};

/// What one walk finds out about changes that may not last.
#[derive(Default)]
pub(crate) struct Watch {
    /// In a plan, the notes that its changes are to leave. In an apply, those that they have left.
    notes: Mutex<BTreeMap<InstanceAddr, String>>,
    impure: impure::Calls,
    found: Recurrences,
}

/// One instance under watch.
struct Watched<'a> {
    watch: &'a Watch,
    subject: &'a Subject<'a>,
}

impl Watched<'_> {
    /// Compares a planned change with the instance's note, and works out the note that it is to leave.
    fn watch_change(&self, change: &Change, drift: Option<&Change>, config: &Value) {
        let stored = self.subject.walk.start.state.notes.last_changes.get(&self.subject.addr.instance);
        if change.action == Action::NoOp || (stored.is_none() && drift.is_none() && !self.may_be_impure(config)) {
            return;
        }
        let (config, mut note) = (self.storable(config), Note::default());
        let was = |suspicion: &Suspicion<'_>| stored.is_some_and(|stored| suspicion.is_in(stored));
        if drift.is_some_and(|drift| drift.action == Action::Delete) {
            note.add(&Suspicion::Deleted);
            if was(&Suspicion::Deleted) {
                self.comes_back(Path::root(), Cause::Deleted);
            }
        }
        let mut causes = causes(change);
        // What the provider works out follows from the arguments that change, if any does.
        if !causes.iter().all(|path| self.is_derived(&config, path)) {
            causes.retain(|path| !self.is_derived(&config, path));
        }
        for (path, call) in self.impure_arguments(&config) {
            let suspicion = Suspicion::Impure { path: &path, function: &call.function };
            note.add(&suspicion);
            if was(&suspicion) && causes.iter().any(|cause| overlap(cause, &path)) {
                self.comes_back(path, Cause::Impure(call));
            }
        }
        for path in causes {
            let [now, wanted, argument] = [&change.before, &change.after, &config].map(|value| part(value, &path));
            let left = drift.map(|drift| part(&drift.before, &path)).filter(|left| differ(left, &now));
            let is_secret = now.has_marks() || wanted.has_marks() || argument.has_marks();
            let shown = (!is_secret).then_some(&argument);
            let undone = Suspicion::Undone { path: &path, argument: shown };
            let is_undoing = match &left {
                Some(left) => !differ(left, &wanted),
                // A refresh has saved the drift, so only the argument can show that nothing was edited.
                None => !is_secret && !argument.is_null() && was(&undone),
            };
            if is_undoing {
                note.add(&undone);
            }
            let respelt = Suspicion::Respelt { path: &path, argument: &argument, stored: &now };
            let values = if is_secret { None } else { Some(Values { wanted: wanted.clone(), now: now.clone() }) };
            if !is_secret && left.is_none() && was(&respelt) {
                self.comes_back(path, Cause::Spelling(values));
            } else if is_undoing && was(&undone) {
                let cause = if are_alike(&now, &wanted) { Cause::Spelling(values) } else { Cause::Rewritten(values) };
                self.comes_back(path, cause);
            }
        }
        self.leave(note);
    }

    /// Leaves the note of a change that the provider has made.
    fn watch_result(&self, made: &MadeChange<'_>) {
        let MadeChange { note, config, planned, result, kept_plan } = *made;
        let mut note = Note::from(note.unwrap_or_default().to_owned());
        if !kept_plan {
            let config = self.storable(config);
            for path in parts::changed(result, planned) {
                let [argument, planned, stored] = [&config, planned, result].map(|value| part(value, &path));
                // The old SDK fills most unset arguments with zeros, and takes those for unset from then on.
                let is_zero = stored.as_bool() == Some(false) || stored.as_i64() == Some(0);
                let is_filler = argument.is_null() && (is_zero || self.is_derived(&config, &path));
                if !is_filler && planned.is_wholly_known() && !argument.has_marks() && !stored.has_marks() {
                    note.add(&Suspicion::Respelt { path: &path, argument: &argument, stored: &stored });
                }
            }
        }
        self.leave(note);
    }

    /// Whether a part is, or is in, an attribute that the arguments leave to the provider, such as `tags_all`.
    fn is_derived(&self, config: &Value, path: &Path) -> bool {
        (1..=path.len()).map(|length| &path[..length]).any(|path| {
            self.subject.schema().attribute_at(path).is_some_and(|it| it.computed)
                && config.at(path).is_none_or(Value::is_null)
        })
    }

    /// The arguments without the write-only ones, and with the schema's marks.
    fn storable(&self, config: &Value) -> Value {
        self.subject.marked(&rules::null_write_only(self.subject.schema(), config), config)
    }

    fn leave(&self, note: Note) {
        if let Some(text) = note.into_text() {
            self.watch.notes.lock().insert(self.subject.addr.instance.clone(), text);
        }
    }
}

impl Observer for Watch {
    fn read_delayed(&self, subject: &Subject<'_>, config: &Value) {
        Watched { watch: self, subject }.watch_read(config);
    }

    fn change_planned(&self, subject: &Subject<'_>, change: &Change, drift: Option<&Change>, config: &Value) {
        Watched { watch: self, subject }.watch_change(change, drift, config);
    }

    fn plan_ended(&self, walk: &Walk<'_>, notes: &mut BTreeMap<InstanceAddr, String>) -> Diagnostics {
        notes.append(&mut self.notes.lock());
        self.found.warnings(walk)
    }

    fn change_made(&self, subject: &Subject<'_>, made: &MadeChange<'_>) {
        Watched { watch: self, subject }.watch_result(made);
    }

    /// A note lasts until its object is changed again.
    fn apply_ended(&self, plan: &Plan, recorder: &dyn Recorder) {
        let (mut notes, before) = (std::mem::take(&mut *self.notes.lock()), &plan.prior_state);
        if notes.is_empty() && before.notes.last_changes.is_empty() {
            return;
        }
        let state = recorder.state();
        for (addr, note) in &state.notes.last_changes {
            if state.current(addr) == before.current(addr) {
                notes.entry(addr.clone()).or_insert_with(|| note.clone());
            }
        }
        if notes != state.notes.last_changes {
            recorder.append(Record::LastChanges(notes));
        }
    }
}

/// The parts of an object without which there would be no such change.
fn causes(change: &Change) -> Vec<Path> {
    match (change.action, change.reason) {
        (Action::Update, _) => change.changed_paths(),
        (_, Some(Reason::ReplaceBecauseCannotUpdate)) => {
            let forces = |path: &Path| change.replace_paths.iter().any(|forcing| overlap(forcing, path));
            change.changed_paths().into_iter().filter(forces).collect()
        }
        _ => Vec::new(),
    }
}
