//! `condition ? a : b`. Both branches are evaluated, since both decide the result's type and marks.

use terrane_base::{Code, Diagnostic, quote};
use terrane_syntax::Conditional;
use terrane_value::{Origins, Type, Value, convert, unify};

use super::explain::with_article;
use super::{Evaluator, Role};
use crate::shared::SiteId;

const CONDITION: Role =
    Role { name: "A condition", null_summary: "Null condition", type_summary: "Incorrect condition type" };

impl Evaluator<'_> {
    pub(super) fn conditional(&mut self, expr: &Conditional) -> Value {
        let start = self.checkpoint();
        let mut condition = self.value(&expr.condition);
        if condition.is_known() {
            condition = self.primitive(condition, &Type::Bool, &expr.condition, &CONDITION);
        }
        let failed = self.failed_since(start);
        let choice = if failed { None } else { condition.as_bool() };
        // Only the branch that is taken may report errors.
        let mut branch = |taken_if, branch| {
            if choice == Some(taken_if) { self.value(branch) } else { self.ignoring_errors(|this| this.value(branch)) }
        };
        let then = branch(true, &expr.then);
        let otherwise = branch(false, &expr.otherwise);
        if failed {
            let Some(ty) = result_type(&then, &otherwise) else {
                return self.fail(|this| this.inconsistent(expr, &then, &otherwise));
            };
            return Value::unknown(ty);
        }
        let outcome =
            self.once(SiteId::of(expr), [condition.clone(), then.clone(), otherwise.clone()], |_, all| choose(&all));
        let result = match outcome {
            Ok(result) => result,
            Err(ty) => {
                let placeholder = self.fail(|this| this.inconsistent(expr, &then, &otherwise));
                let Some(ty) = ty else { return placeholder };
                Value::unknown(ty)
            }
        };
        result.with_marks(condition.marks() | then.marks() | otherwise.marks())
    }

    fn inconsistent(&mut self, expr: &Conditional, then: &Value, otherwise: &Value) -> Diagnostic {
        let show_names = !self.hidden && !then.has_marks() && !otherwise.has_marks();
        let difference = difference(then.ty(), otherwise.ty(), show_names);
        let error = Diagnostic::error(Code::InconsistentTypes, "Inconsistent conditional result types")
            .detail(format!("Both results must convert to one type, but {difference}."))
            .at(&expr.then.span().to(expr.otherwise.span()))
            .help("Give both the same shape, or use `null` for one. To choose between unlike values, write `[A, B][CONDITION ? 0 : 1]`.");
        let error = self.explained(error, &expr.then);
        self.explained(error, &expr.otherwise)
    }
}

/// If the branches do not fit, the error has the result's type, where there is one.
fn choose([condition, then, otherwise]: &[Value; 3]) -> Result<Value, Option<Type>> {
    let ty = result_type(then, otherwise).ok_or(None)?;
    match condition.as_bool() {
        None => Ok(either(ty, condition, then, otherwise)),
        Some(choice) => convert(if choice { then } else { otherwise }, &ty).map_err(|_| Some(ty)),
    }
}

fn result_type(then: &Value, otherwise: &Value) -> Option<Type> {
    let bare_null = |value: &Value| value.is_null() && value.ty().is_dynamic() && value.marks().is_empty();
    match (then.ty(), otherwise.ty()) {
        (_, ty) if bare_null(then) => Some(ty.clone()),
        (ty, _) if bare_null(otherwise) => Some(ty.clone()),
        (Type::Dynamic, _) | (_, Type::Dynamic) => Some(Type::Dynamic),
        (a, b) if a == b => Some(a.clone()),
        (a, b) => unify(&[a.clone(), b.clone()]),
    }
}

/// What can be said of a result that is one of two values.
fn either(ty: Type, condition: &Value, then: &Value, otherwise: &Value) -> Value {
    if then.is_null() && otherwise.is_null() {
        return Value::null(ty);
    }
    let origins = Origins::of([condition, then, otherwise].into_iter().filter(|value| value.is_unknown()));
    Value::refined(ty, then.range_with(otherwise), origins)
}

/// A clause that names the first place where two types cannot be reconciled.
fn difference(a: &Type, b: &Type, show_names: bool) -> String {
    let clash = |a: &Type, b: &Type| unify(&[a.clone(), b.clone()]).is_none();
    let within = |place: String, a, b| format!("in {place}, {}", difference(a, b, show_names));
    let found = match (a, b) {
        (Type::Object(_), Type::Object(_)) if !show_names => Some("the two objects' attributes differ".to_owned()),
        (Type::Object(a), Type::Object(b)) => {
            let only = |side: &str, name: &str| format!("only the {side} result has the attribute {}", quote(name));
            let in_first = a.iter().find_map(|(name, a)| match b.get(name) {
                Some(b) if clash(a, b) => Some(within(format!("the attribute {}", quote(name)), a, b)),
                Some(_) => None,
                None => Some(only("true", name)),
            });
            in_first.or_else(|| b.iter().find(|(name, _)| a.get(name).is_none()).map(|(name, _)| only("false", name)))
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() != b.len() => {
            Some(format!("the tuples have {} and {} elements, which are not all of one type", a.len(), b.len()))
        }
        (Type::Tuple(a), Type::Tuple(b)) => {
            let mut pairs = a.iter().zip(b.iter()).enumerate();
            pairs.find(|(_, (a, b))| clash(a, b)).map(|(at, (a, b))| within(format!("element {at}"), a, b))
        }
        _ if a.keyword() == b.keyword() => {
            a.element().zip(b.element()).map(|(a, b)| within("the elements".into(), a, b))
        }
        _ => None,
    };
    found.unwrap_or_else(|| format!("the true result has {} and the false one {}", with_article(a), with_article(b)))
}
