//! `count`, `for_each` and `enabled`: which instances a block has.

mod argument;
mod expansion;

use terrane_base::Name;
use terrane_base::addr::InstanceKey;
use terrane_config::Repetition;
use terrane_value::{Origins, Type, Value};

pub(crate) use expansion::{Expansion, evaluate};
pub use expansion::{declared, expand};

/// The most instances of resources and modules, all told, that one walk will expand.
const MAX_INSTANCES: usize = 500_000;

#[derive(Clone, Debug)]
pub enum Keys {
    Single,
    Disabled,
    Count(usize),
    /// Sorted by key.
    ForEach(Vec<(Name, Value)>),
    Unknown(Origins),
}

/// What `count.index` or `each` gives within one instance.
#[derive(Clone, Debug, Default)]
pub enum Each {
    #[default]
    None,
    Index(Value),
    /// A destroy has the key alone.
    Entry(Value, Option<Value>),
}

/// What stands in a block's value for an instance that has none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    Unknown,
    /// As the peers do for instances that a run leaves out.
    Omitted,
}

impl Each {
    /// For one evaluation that stands for all instances.
    pub fn placeholder(repetition: &Repetition, origins: &Origins) -> Self {
        let unknown = |ty| Value::unknown_from(ty, origins.clone());
        match repetition {
            Repetition::Single | Repetition::Enabled(_) => Self::None,
            Repetition::Count(_) => Self::Index(unknown(Type::Number)),
            Repetition::ForEach(_) => Self::Entry(unknown(Type::String), Some(unknown(Type::Dynamic))),
        }
    }

    pub fn of_key(key: &InstanceKey) -> Self {
        match key {
            InstanceKey::None => Self::None,
            InstanceKey::Int(index) => Self::Index(Value::number(*index)),
            InstanceKey::Str(key) => Self::Entry(Value::string(key.clone()), None),
        }
    }
}

impl Keys {
    /// The keys of stored instances, as far as they suit the block. `each.value` is unknown.
    fn stored<'k>(repetition: &Repetition, keys: impl Iterator<Item = &'k InstanceKey>, origins: Origins) -> Self {
        let keys: std::collections::BTreeSet<_> = keys.collect();
        let indexes = keys
            .iter()
            .filter_map(|key| if let InstanceKey::Int(index) = key { usize::try_from(*index).ok() } else { None });
        let names =
            keys.iter().filter_map(|key| if let InstanceKey::Str(name) = key { Some(name.clone()) } else { None });
        match repetition {
            _ if keys.is_empty() => Self::Unknown(origins),
            Repetition::Single | Repetition::Enabled(_) => Self::Single,
            Repetition::Count(_) => Self::Count(indexes.max().map_or(0, |last| last + 1).min(MAX_INSTANCES)),
            Repetition::ForEach(_) => Self::ForEach(names.map(|name| (name, Value::dynamic())).collect()),
        }
    }

    /// The keys if they are known, and otherwise one instance that stands for any.
    pub fn or_supposed(keys: Option<Self>, repetition: &Repetition) -> Self {
        keys.filter(|keys| !keys.is_unknown()).unwrap_or_else(|| match repetition {
            Repetition::Single | Repetition::Enabled(_) => Self::Single,
            Repetition::Count(_) => Self::Count(1),
            Repetition::ForEach(_) => Self::ForEach(vec![("*".into(), Value::dynamic())]),
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Single => 1,
            Self::Disabled | Self::Unknown(_) => 0,
            Self::Count(count) => *count,
            Self::ForEach(entries) => entries.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }

    pub fn key(&self, position: usize) -> InstanceKey {
        match self {
            Self::Count(_) => InstanceKey::Int(position as i64),
            Self::ForEach(entries) => InstanceKey::Str(entries[position].0.clone()),
            _ => InstanceKey::None,
        }
    }

    pub fn each(&self, position: usize) -> Each {
        match self {
            Self::Count(_) => Each::Index(Value::number(position)),
            Self::ForEach(entries) => {
                let (key, value) = &entries[position];
                Each::Entry(Value::string(key.clone()), Some(value.clone()))
            }
            _ => Each::None,
        }
    }

    pub fn position(&self, key: &InstanceKey) -> Option<usize> {
        match (self, key) {
            (Self::Single, InstanceKey::None) => Some(0),
            (Self::Count(count), InstanceKey::Int(index)) => usize::try_from(*index).ok().filter(|index| index < count),
            (Self::ForEach(entries), InstanceKey::Str(key)) => entries.binary_search_by(|(name, _)| name.cmp(key)).ok(),
            _ => None,
        }
    }

    /// The value of the block as a whole, from that of the instance at each position.
    pub fn collect(&self, missing: Missing, mut instance: impl FnMut(usize) -> Option<Value>) -> Value {
        let or_unknown = |value: Option<Value>| value.unwrap_or_else(Value::dynamic);
        match self {
            Self::Single => or_unknown(instance(0)),
            Self::Disabled => Value::null(Type::Dynamic),
            Self::Unknown(origins) => Value::unknown_from(Type::Dynamic, origins.clone()),
            Self::Count(count) => {
                let mut items: Vec<_> = (0..*count).map(instance).collect();
                if missing == Missing::Omitted {
                    items.truncate(items.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
                }
                Value::tuple(items.into_iter().map(or_unknown))
            }
            Self::ForEach(entries) => {
                let items = entries.iter().enumerate().map(|(position, (key, _))| (key, instance(position)));
                let kept = items.filter(|(_, item)| item.is_some() || missing == Missing::Unknown);
                Value::object(kept.map(|(key, item)| (key.clone(), or_unknown(item))))
            }
        }
    }
}
