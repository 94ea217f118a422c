//! From the value of a `count`, `for_each` or `enabled` to keys, or to what is wrong with it.

use terrane_base::{Code, Diagnostic};
use terrane_syntax::Expr;
use terrane_value::{Kind, Type, Value, convert};

use super::{Keys, MAX_INSTANCES};

pub(super) struct Argument<'a> {
    pub name: &'static str,
    pub expr: &'a Expr,
    pub value: &'a Value,
}

impl Argument<'_> {
    pub fn count(&self) -> Result<Keys, Diagnostic> {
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

    pub fn for_each(&self) -> Result<Keys, Diagnostic> {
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

    pub fn enabled(&self) -> Result<Keys, Diagnostic> {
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

    pub fn invalid(&self, fault: &str) -> Diagnostic {
        Diagnostic::error(Code::InvalidKeys, format!("Invalid {} argument", self.name))
            .detail(format!("The value of `{}` {fault}.", self.name))
            .at(self.expr.span())
    }

    fn wrong_type(&self, wanted: &str) -> Diagnostic {
        let mut error = self.invalid(&format!("must be {wanted}, but its type is {}", self.value.ty().friendly_name()));
        error.code = Code::CountType;
        error
    }

    pub fn too_many(&self) -> Diagnostic {
        Diagnostic::error(Code::TooManyInstances, "Too many instances")
            .detail(format!(
                "This `{}` takes the configuration past the limit of {MAX_INSTANCES} instances.",
                self.name
            ))
            .at(self.expr.span())
            .help("Check the value. If it is right, split the configuration into several states.")
    }
}
