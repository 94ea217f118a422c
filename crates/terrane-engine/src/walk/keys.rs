//! `count`, `for_each` and `enabled`: which instances a block has.

use std::sync::atomic::Ordering;

use terrane_base::addr::InstanceKey;
use terrane_base::{Diagnostic, Diagnostics, Name};
use terrane_config::Repetition;
use terrane_syntax::Expr;
use terrane_value::{Kind, Origins, Type, Value, convert};

use super::{At, Stage, UnknownKeys};

/// The most instances of resources and modules, all told, that one walk will expand.
pub(crate) const MAX_INSTANCES: usize = 500_000;

#[derive(Clone, Debug)]
pub(crate) enum Keys {
    Single,
    Disabled,
    Count(usize),
    /// Sorted by key.
    ForEach(Vec<(Name, Value)>),
    Unknown(Origins),
}

/// What `count.index` or `each` gives within one instance.
#[derive(Clone, Debug, Default)]
pub(crate) enum Each {
    #[default]
    None,
    Index(Value),
    /// A destroy has the key alone.
    Entry(Value, Option<Value>),
}

/// What stands in a block's value for an instance that has none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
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
    pub fn stored<'k>(repetition: &Repetition, keys: impl Iterator<Item = &'k InstanceKey>, origins: Origins) -> Self {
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
                while missing == Missing::Omitted && items.pop_if(|item| item.is_none()).is_some() {}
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

impl At<'_, '_> {
    /// Gives nothing after an error.
    pub fn keys(&self, repetition: &Repetition, diagnostics: &mut Diagnostics) -> Option<Keys> {
        if self.walk.is_overridden(self.module, self.frame) {
            return Some(Keys::Disabled);
        }
        let keys = self.declared_keys(repetition, diagnostics);
        if self.walk.settings.unknown_keys == UnknownKeys::Suppose {
            Some(Keys::or_supposed(keys, repetition))
        } else {
            keys
        }
    }

    /// As [`Self::keys`], but never supposed.
    pub fn declared_keys(&self, repetition: &Repetition, diagnostics: &mut Diagnostics) -> Option<Keys> {
        let Some(expr) = repetition.expr() else { return Some(Keys::Single) };
        let value = self.try_value(expr, diagnostics)?;
        let argument = Argument { name: repetition.keyword().unwrap_or_default(), expr, value: &value };
        let keys = match repetition {
            _ if value.marks().is_ephemeral() => Err(argument
                .invalid("is ephemeral, but instances are recorded in the plan and the state")
                .help("Decide the instances from values that are not ephemeral.")),
            // Only a plan can tell whether such a value has a type that will do.
            _ if value.is_unknown() && self.walk.settings.stage == Stage::Validate && !value.is_sensitive() => {
                Ok(Keys::Unknown(value.origins()))
            }
            Repetition::Count(_) => argument.count(),
            Repetition::ForEach(_) => argument.for_each(),
            _ => argument.enabled(),
        };
        let keys = diagnostics.keep(keys)?;
        let earlier = self.walk.instances.fetch_add(keys.len(), Ordering::Relaxed);
        if earlier + keys.len() > MAX_INSTANCES {
            diagnostics.push(argument.too_many());
            return None;
        }
        Some(keys)
    }
}

struct Argument<'a> {
    name: &'static str,
    expr: &'a Expr,
    value: &'a Value,
}

impl Argument<'_> {
    fn count(&self) -> Result<Keys, Diagnostic> {
        let (ty, text) = (self.value.ty(), self.expr.span().text());
        let number = convert(&self.value.unmarked_deep(), &Type::Number).map_err(|_| {
            let error = self.wrong_type("a whole number");
            match ty {
                Type::Bool => error.help(format!("For one instance or none, write: count = {text} ? 1 : 0")),
                Type::String => error.help("Give a number, or text that holds only digits."),
                _ => error.help(format!("For one instance an element, write: count = length({text})")),
            }
        })?;
        match number.kind() {
            Kind::Unknown(unknown) => Ok(Keys::Unknown(unknown.origins.clone())),
            Kind::Number(number) if number.is_negative() => Err(self
                .invalid(&format!("is {}, which is below zero", self.value))
                .help(format!("For no instances, write: count = max(0, {text})"))),
            Kind::Number(number) if number.is_integer() => number
                .to_usize()
                .filter(|count| *count <= MAX_INSTANCES)
                .map(Keys::Count)
                .ok_or_else(|| self.too_many()),
            Kind::Null => {
                Err(self.invalid("is null").help(format!("For no instances, write: count = coalesce({text}, 0)")))
            }
            _ => Err(self
                .invalid(&format!("is {}, which is not a whole number", self.value))
                .help("Round it with floor() or ceil().")),
        }
    }

    fn for_each(&self) -> Result<Keys, Diagnostic> {
        let (value, text) = (self.value, self.expr.span().text());
        let ty = value.ty();
        if value.is_sensitive() {
            return Err(self.invalid("is sensitive, and its keys would be shown in every address").help(
                "Keep secrets in the values of a map with plain keys. If the keys are no secret, wrap it in nonsensitive().",
            ));
        } else if value.is_null() {
            return Err(self.invalid("is null").help("For no instances, give an empty map: {}"));
        } else if !ty.is_mapping() && !matches!(ty, Type::Set(_) | Type::Dynamic) {
            let error = self.wrong_type("a map, or a set of strings");
            return Err(if ty.is_sequence() {
                error.help(format!("For a list of strings, write: for_each = toset({text})\nFor a list of objects, key it: {{ for item in {text} : item.name => item }}"))
            } else {
                error.help(format!("For one instance keyed by this value, write: for_each = toset([{text}])"))
            });
        }
        match value.kind() {
            Kind::Map(entries) | Kind::Object(entries) => {
                Ok(Keys::ForEach(entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect()))
            }
            Kind::Set([_, ..]) if !matches!(ty.element(), Some(Type::String | Type::Dynamic)) => Err(self
                .wrong_type("a map, or a set of strings")
                .help(format!("Key it by a string: for_each = {{ for item in {text} : tostring(item) => item }}"))),
            Kind::Set(items) if items.iter().any(Value::is_null) => {
                Err(self.invalid("holds a null, which cannot be a key").help("Drop nulls with compact()."))
            }
            Kind::Set(items) if value.is_wholly_known() => {
                let mut entries: Vec<_> =
                    items.iter().filter_map(|item| Some((item.as_name()?.clone(), item.clone()))).collect();
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                Ok(Keys::ForEach(entries))
            }
            _ => Ok(Keys::Unknown(value.origins())),
        }
    }

    fn enabled(&self) -> Result<Keys, Diagnostic> {
        if self.value.is_sensitive() {
            return Err(self
                .invalid("is sensitive, and the plan would show it")
                .help("If it is no secret, wrap it in nonsensitive()."));
        }
        let flag = convert(self.value, &Type::Bool)
            .map_err(|_| self.wrong_type("true or false").help("Write a condition."))?;
        match flag.kind() {
            Kind::Bool(true) => Ok(Keys::Single),
            Kind::Bool(false) => Ok(Keys::Disabled),
            Kind::Null => Err(self.invalid("is null").help("Give true or false.")),
            _ => Ok(Keys::Unknown(flag.origins())),
        }
    }

    fn invalid(&self, fault: &str) -> Diagnostic {
        Diagnostic::error("invalid-keys", format!("Invalid {} argument", self.name))
            .detail(format!("The value of `{}` {fault}.", self.name))
            .at(self.expr.span())
    }

    fn wrong_type(&self, wanted: &str) -> Diagnostic {
        let mut error = self.invalid(&format!("must be {wanted}, but its type is {}", self.value.ty().friendly_name()));
        error.code = "count-type";
        error
    }

    fn too_many(&self) -> Diagnostic {
        Diagnostic::error("too-many-instances", "Too many instances")
            .detail(format!(
                "This `{}` takes the configuration past the limit of {MAX_INSTANCES} instances.",
                self.name
            ))
            .at(self.expr.span())
            .help("Check the value. If it is right, split the configuration into several states.")
    }
}
