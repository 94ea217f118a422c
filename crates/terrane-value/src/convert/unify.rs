//! Finding one type that several types all convert to.
//!
//! A conditional's two results need one, and so do the elements given for a `list(any)`. The rules go by the kinds of
//! the types, and recurse into their parts:
//!
//! | Types | Result |
//! | --- | --- |
//! | `number` and `string` | `string`, the most general of them |
//! | `list(number)` and `list(string)` | `list(string)`: the elements are unified |
//! | tuples of one length, or objects with the same names | the same shape, unified part by part |
//! | `tuple([number])` and `tuple([string, string])` | `list(string)`: unlike shapes become a collection |
//! | `list(string)` and a type that is not decided yet | not decided either |
//! | a tuple and an object | none |
//!
//! The result must be the one that Terraform and OpenTofu find, since it decides the values that a provider is sent.

use rustc_hash::FxHashSet;

use super::check::{Safety, check, part_types};
use crate::Type;

/// The type that all of these can be converted to, if there is one. It is `Dynamic` where that cannot yet be told.
pub fn unify<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
    unify_with(types, Safety::Unsafe)
}

pub(super) fn unify_with<'a>(types: impl IntoIterator<Item = &'a Type>, safety: Safety) -> Option<Type> {
    let mut types: Vec<&Type> = types.into_iter().collect();
    types.dedup();
    if types.len() > 2 {
        let mut seen = FxHashSet::default();
        types.retain(|ty| seen.insert(*ty));
    }
    Unifier { types: &types, safety }.unify()
}

struct Unifier<'a> {
    types: &'a [&'a Type],
    safety: Safety,
}

impl Unifier<'_> {
    fn unify(&self) -> Option<Type> {
        let mut kinds: Vec<&str> = self.types.iter().filter(|ty| !ty.is_dynamic()).map(|ty| ty.keyword()).collect();
        let any_dynamic = kinds.len() < self.types.len();
        kinds.sort_unstable();
        kinds.dedup();
        match (self.types, kinds.as_slice()) {
            ([only], _) => Some((*only).clone()),
            (_, ["list" | "set" | "map" | "tuple" | "object"]) if any_dynamic => Some(Type::Dynamic),
            ([first, ..], ["list" | "set" | "map"]) => self.as_collection(|element| first.with_element(element)),
            ([first, ..], ["tuple"]) => self.part_by_part(first, Type::list),
            ([first, ..], ["object"]) => self.part_by_part(first, Type::map),
            (_, ["list", "tuple"]) => self.structures_first(Type::list).or_else(|| self.most_general()),
            (_, ["map", "object"]) => self.structures_first(Type::map).or_else(|| self.most_general()),
            _ if kinds.contains(&"object") && kinds.contains(&"tuple") => None,
            _ => self.most_general(),
        }
    }

    fn all_convert_to(&self, to: &Type) -> bool {
        self.types.iter().all(|from| check(from, to, self.safety).is_ok())
    }

    /// A collection whose element type suits every part of every type.
    fn as_collection(&self, collection: impl FnOnce(Type) -> Type) -> Option<Type> {
        let element = unify_with(self.types.iter().flat_map(|ty| part_types(ty)), self.safety)?;
        let unified = collection(element);
        if self.all_convert_to(&unified) { Some(unified) } else { None }
    }

    /// Tuples or objects of one shape keep it; others become a collection.
    fn part_by_part(&self, first: &Type, collection: fn(Type) -> Type) -> Option<Type> {
        let shape = |ty| (part_types(ty).len(), Type::as_object(ty).map(|object| object.attributes().keys()));
        if self.types.iter().any(|ty| shape(ty) != shape(first)) {
            return self.as_collection(collection);
        }
        let parts = (0..part_types(first).len())
            .map(|index| unify_with(self.types.iter().map(|ty| &part_types(ty)[index]), self.safety))
            .collect::<Option<Vec<_>>>()?;
        let unified = match first.as_object() {
            Some(object) => object.with_types(parts),
            None => Type::tuple(parts),
        };
        if self.all_convert_to(&unified) { Some(unified) } else { self.as_collection(collection) }
    }

    /// Makes one collection of the tuples or objects, and unifies that with the other collections.
    fn structures_first(&self, collection: fn(Type) -> Type) -> Option<Type> {
        let is_structure = |ty: &Type| matches!(ty, Type::Tuple(_) | Type::Object(_));
        let structures: Vec<&Type> = self.types.iter().copied().filter(|ty| is_structure(ty)).collect();
        let merged = Unifier { types: &structures, safety: self.safety }.as_collection(collection)?;
        let types = self.types.iter().map(|ty| if is_structure(ty) { &merged } else { *ty });
        unify_with(types, self.safety).filter(Type::is_collection)
    }

    fn most_general(&self) -> Option<Type> {
        let mut candidates = self.types.to_vec();
        candidates.sort_by_cached_key(|ty| preference(ty));
        candidates.into_iter().find(|to| self.all_convert_to(to)).cloned()
    }
}

/// Lower is more general, and is tried first.
fn preference(ty: &Type) -> Vec<u8> {
    let own = match ty {
        Type::String | Type::List(_) | Type::Map(_) => 0,
        Type::Bool | Type::Number | Type::Tuple(_) | Type::Object(_) => 1,
        Type::Set(_) => 2,
        Type::Dynamic => 3,
    };
    std::iter::once(own).chain(part_types(ty).iter().flat_map(preference)).collect()
}
