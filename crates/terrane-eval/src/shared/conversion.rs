//! Converting a value to a declared type, once for all the module instances that are given it.

use terrane_value::{Defaults, PathError, Type, Value, convert};

use super::{LARGE, Product, Shared, SiteId};
use crate::TypeConstraint;

impl Shared {
    /// As [`TypeConstraint::convert`].
    pub fn convert(&self, constraint: &TypeConstraint, value: &Value) -> Result<Value, PathError> {
        self.convert_part(&constraint.ty, &constraint.defaults, value)
    }

    fn convert_part(&self, ty: &Type, defaults: &Defaults, value: &Value) -> Result<Value, PathError> {
        // Each declaration has types of its own, so a type's address stands for its defaults too.
        let id = match ty {
            _ if value.size() < LARGE => None,
            Type::List(element) | Type::Set(element) | Type::Map(element) => Some(SiteId::of(&**element)),
            Type::Tuple(tuple) => Some(SiteId::of(&**tuple)),
            Type::Object(object) => Some(SiteId::of(&**object)),
            _ => None,
        };
        let Some(id) = id else { return convert(&defaults.apply(value), ty) };
        let site = self.site(id, ty);
        let slot = site.slot(vec![value.clone()]);
        let mut slot = slot.lock();
        if let Some(kept) = slot.as_ref().and_then(|kept| kept.downcast_ref::<Result<Value, PathError>>()) {
            return kept.clone();
        }
        let result = self.convert_by_attribute(ty, defaults, value);
        site.weigh(result.size());
        *slot = Some(Box::new(result.clone()));
        result
    }

    /// An object that differs for each instance may still have large attributes that do not. Those go first.
    fn convert_by_attribute(&self, ty: &Type, defaults: &Defaults, value: &Value) -> Result<Value, PathError> {
        let (Type::Object(wanted), Type::Object(_), Some(given)) = (ty, value.ty(), value.as_entries()) else {
            return convert(&defaults.apply(value), ty);
        };
        let mut left = defaults.clone();
        let mut attributes = value.children().to_vec();
        for (name, attribute) in given.keys().iter().zip(&mut attributes) {
            // With `any`, a second conversion might not leave the first as it is.
            let Some(ty) = wanted.get(name).filter(|ty| attribute.size() >= LARGE && !ty.has_dynamic()) else {
                continue;
            };
            match self.convert_part(ty, &left.children.remove(name).unwrap_or_default(), attribute) {
                Ok(converted) => *attribute = converted,
                Err(_) => return convert(&defaults.apply(value), &Type::Object(wanted.clone())),
            }
        }
        convert(&left.apply(&value.with_children(attributes)), ty)
    }
}
