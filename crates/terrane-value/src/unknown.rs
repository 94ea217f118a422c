//! Unknown values: what they may become (refinements) and what they wait for (origins).

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use terrane_base::addr::BlockAddr;
use terrane_base::{Name, Span};

use crate::{Kind, Number, Type, Value};

#[derive(Clone, Debug)]
pub struct Unknown {
    pub ty: Type,
    pub refinements: Refinements,
    /// These take no part in equality, and reach no provider or file.
    pub origins: Origins,
}

/// What is already certain about an unknown value. All but `not_null` hold only if the value turns out not null.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refinements {
    pub not_null: bool,
    /// The start of a string.
    pub prefix: String,
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    /// Bounds on the length of a list, set or map.
    pub min_length: usize,
    pub max_length: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bound {
    pub value: Number,
    pub inclusive: bool,
}

impl Bound {
    pub fn inclusive(value: impl Into<Number>) -> Self {
        Self { value: value.into(), inclusive: true }
    }
}

impl Refinements {
    pub fn not_null() -> Self {
        Self { not_null: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Drops what cannot apply to the type.
    fn for_type(self, ty: &Type) -> Self {
        let Self { not_null, prefix, lower, upper, min_length, max_length } = self;
        let base = Self { not_null, ..Self::default() };
        let finite = |bound: Option<Bound>| bound.filter(|bound| !bound.value.is_infinite());
        match ty {
            Type::Dynamic => Self::default(),
            Type::String => Self { prefix, ..base },
            Type::Number => Self { lower: finite(lower), upper: finite(upper), ..base },
            Type::List(_) | Type::Set(_) | Type::Map(_) => Self { min_length, max_length, ..base },
            Type::Bool | Type::Tuple(_) | Type::Object(_) => base,
        }
    }
}

/// Something that an unknown value waits for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// An attribute that a provider decides, such as `domain_validation_options[*].resource_record_name`.
    Attribute { block: BlockAddr, path: Name },
    /// A call whose result differs from run to run.
    Impure { function: Name, span: Span },
    /// Work that is left for a later round.
    Deferred { what: Name },
    /// A call that reads a file which the apply may yet write.
    File(AwaitedFile),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AwaitedFile {
    pub function: Name,
    pub span: Span,
    /// The block whose change may write it.
    pub writer: BlockAddr,
    /// The same for two calls on one path. The path itself may be a secret.
    pub path_digest: u64,
    pub need: FileNeed,
}

/// What a call makes of a file that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FileNeed {
    /// It only asks whether it is.
    Asks,
    /// The file is there, or the call gives an answer without it.
    Met,
    /// The call would fail its expression if it were made now.
    Unmet,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attribute { block, path } if path.is_empty() => write!(f, "{block}"),
            Self::Attribute { block, path } => write!(f, "{block}.{path}"),
            Self::Impure { function, .. } => write!(f, "{function}()"),
            Self::Deferred { what } => f.write_str(what),
            Self::File(file) => write!(f, "{}() of a file that {} may write", file.function, file.writer),
        }
    }
}

/// A sorted set that clones in constant time. Dereferences to a slice.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origins(Option<Arc<[Origin]>>);

impl Origins {
    pub fn none() -> Self {
        Self(None)
    }

    /// The origins of every unknown in the values.
    pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        Self::union_all(values.into_iter().filter(|value| value.has_unknown()).map(Value::origins))
    }

    #[must_use]
    pub fn union(&self, other: &Origins) -> Self {
        Self::union_all([self.clone(), other.clone()])
    }

    fn union_all(sets: impl IntoIterator<Item = Origins>) -> Self {
        let mut sets = sets.into_iter().filter(|set| !set.is_empty());
        let first = sets.next().unwrap_or_default();
        let mut more = Vec::new();
        for set in sets {
            more.extend(set.iter().filter(|origin| first.binary_search(origin).is_err()).cloned());
        }
        if more.is_empty() { first } else { more.into_iter().chain(first.iter().cloned()).collect() }
    }
}

impl Deref for Origins {
    type Target = [Origin];

    fn deref(&self) -> &[Origin] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl From<Origin> for Origins {
    fn from(origin: Origin) -> Self {
        Self(Some(Arc::new([origin])))
    }
}

impl FromIterator<Origin> for Origins {
    fn from_iter<I: IntoIterator<Item = Origin>>(origins: I) -> Self {
        let mut origins: Vec<Origin> = origins.into_iter().collect();
        origins.sort();
        origins.dedup();
        if origins.is_empty() { Self::none() } else { Self(Some(origins.into())) }
    }
}

/// The longest list of unknown elements that a length refinement is turned into.
const LONGEST_IMPLIED_LIST: usize = 1 << 20;

impl Value {
    /// An unknown with no refinements or origins.
    pub fn unknown(ty: Type) -> Self {
        Self::unknown_from(ty, Origins::none())
    }

    /// An unknown whose type is not decided either.
    pub fn dynamic() -> Self {
        Self::unknown(Type::Dynamic)
    }

    pub fn unknown_from(ty: Type, origins: Origins) -> Self {
        Self::from_unknown(Unknown { ty: ty.without_optional(), refinements: Refinements::default(), origins })
    }

    /// An unknown, or a known value if the refinements leave only one choice of number or length.
    pub fn refined(ty: Type, refinements: Refinements, origins: Origins) -> Self {
        let ty = ty.without_optional();
        let refinements = refinements.for_type(&ty);
        if refinements.not_null {
            if let Some(bound) = &refinements.lower
                && bound.inclusive
                && refinements.lower == refinements.upper
            {
                return Self::number(bound.value.clone());
            }
            match (&ty, refinements.max_length.filter(|max| *max == refinements.min_length)) {
                (_, Some(0)) => return Self::empty(&ty),
                (Type::List(element), Some(length @ ..=LONGEST_IMPLIED_LIST))
                | (Type::Set(element), Some(length @ 1)) => {
                    return Self::collection(&ty, vec![Self::unknown_from((**element).clone(), origins); length]);
                }
                _ => {}
            }
        }
        Self::from_unknown(Unknown { ty, refinements, origins })
    }

    /// Changes the refinements of an unknown. A known value is returned as it is.
    #[must_use]
    pub fn refine(self, change: impl FnOnce(&mut Refinements)) -> Self {
        let Some(unknown) = self.as_unknown() else { return self };
        let Unknown { ty, mut refinements, origins } = unknown.clone();
        change(&mut refinements);
        Self::refined(ty, refinements, origins).with_marks(self.marks())
    }

    #[must_use]
    pub fn refine_not_null(self) -> Self {
        self.refine(|refinements| refinements.not_null = true)
    }

    /// The origins of every unknown in the value. They are gathered once for each collection.
    pub fn origins(&self) -> Origins {
        match self.as_unknown() {
            Some(unknown) => unknown.origins.clone(),
            None => self.nested_origins(),
        }
    }

    /// Adds origins to every unknown in the value.
    #[must_use]
    pub fn with_origins(self, origins: &Origins) -> Self {
        if origins.is_empty() {
            return self;
        }
        self.map_unknowns(&mut |unknown| {
            Self::from_unknown(Unknown { origins: unknown.origins.union(origins), ..unknown.clone() })
        })
    }

    #[must_use]
    pub fn unknown_as_null(&self) -> Self {
        self.map_unknowns(&mut |unknown| Self::null(unknown.ty.clone()))
    }

    /// Replaces each unknown and keeps its marks. Known parts are shared and not visited.
    #[must_use]
    pub fn map_unknowns(&self, replace: &mut impl FnMut(&Unknown) -> Value) -> Self {
        match self.kind() {
            Kind::Unknown(unknown) => replace(unknown).with_marks(self.marks()),
            _ if !self.has_unknown() => self.clone(),
            _ => self.with_children(self.children().iter().map(|child| child.map_unknowns(replace)).collect()),
        }
    }
}
