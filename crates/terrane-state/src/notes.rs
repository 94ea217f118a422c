//! What terrane remembers between runs, under the state file's `terrane` key. The peers ignore the key and drop it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use terrane_base::addr::{BlockAddr, InstanceAddr, ObjectAddr, Target};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// Operations that were started by a run that died before it recorded their outcome.
    pub in_doubt: BTreeMap<ObjectAddr, Intent>,
    /// Creates that were in doubt and have been made again, so that the first may have left a twin.
    pub repeated: BTreeMap<ObjectAddr, Intent>,
    /// Operations that the run which holds the lock has started and not finished.
    pub in_flight: BTreeMap<ObjectAddr, Intent>,
    pub unfinished: Option<Unfinished>,
    /// Replacements due to instances of deferred blocks: `true` if `replace_triggered_by` asked, `false` if `-replace`.
    pub owed_replacements: BTreeMap<InstanceAddr, bool>,
    /// A digest of the change that the last apply made to each instance.
    pub last_changes: BTreeMap<InstanceAddr, String>,
}

impl Notes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Drops each doubt about the instances, and returns how many there were.
    pub fn dismiss_doubts(&mut self, target: &Target) -> usize {
        let dismiss = |doubts: &mut BTreeMap<ObjectAddr, Intent>| {
            doubts.extract_if(.., |addr, _| target.contains(&addr.instance)).count()
        };
        dismiss(&mut self.in_doubt) + dismiss(&mut self.repeated)
    }

    /// Marks what is in flight as in doubt, once the run that started it is known to be over.
    pub fn abandon_in_flight(&mut self) {
        for (addr, intent) in std::mem::take(&mut self.in_flight) {
            // A create in doubt may have left an object that nothing tracks, which outweighs any other doubt.
            if self.in_doubt.get(&addr).is_none_or(|earlier| earlier.action != Action::Create) {
                self.in_doubt.insert(addr, intent);
            }
        }
    }
}

/// A remote change that was started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    pub action: Action,
    /// In RFC 3339 form, by the clock of the machine that started it.
    pub when: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        })
    }
}

/// What a run left for a later round.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unfinished {
    /// A digest of the configuration and variables; only a run with the same one continues.
    pub fingerprint: String,
    /// A digest of the run's `-target`, `-exclude` and `-replace` options.
    pub request: String,
    pub blocks: Vec<BlockAddr>,
    pub held: Vec<ObjectAddr>,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    pub round: u32,
    /// What `plantimestamp()` gives in every round of the run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub timestamp: String,
}
