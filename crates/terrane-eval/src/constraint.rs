//! Type expressions, such as `list(object({ name = string, size = optional(number, 1) }))`.

use std::collections::BTreeMap;

use terrane_base::{Code, Diagnostic, Diagnostics, Name};
use terrane_syntax::{Expr, ObjectItem};
use terrane_value::{Defaults, PathError, Type, Value, convert};

use crate::evaluate_constant;

const KEYWORDS: [&str; 4] = ["string", "number", "bool", "any"];
const CONSTRUCTORS: [(&str, &str); 5] = [
    ("list", "list(string)"),
    ("set", "set(string)"),
    ("map", "map(string)"),
    ("tuple", "tuple([string, number])"),
    ("object", "object({ name = string })"),
];

/// A type, with the defaults of its optional attributes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeConstraint {
    pub ty: Type,
    pub defaults: Defaults,
}

impl From<Type> for TypeConstraint {
    fn from(ty: Type) -> Self {
        Self { ty, defaults: Defaults::default() }
    }
}

impl TypeConstraint {
    pub fn read(expr: &Expr) -> Result<Self, Diagnostics> {
        let Some(call) = expr.as_call() else {
            return match expr.as_keyword() {
                Some("string") => Ok(Type::String.into()),
                Some("number") => Ok(Type::Number.into()),
                Some("bool") => Ok(Type::Bool.into()),
                Some("any") => Ok(Type::Dynamic.into()),
                word => Err(misuse(expr, word).into()),
            };
        };
        let read = match (&*call.name, &call.arguments[..]) {
            ("list", [element]) => Some(Self::collection(element, Type::list)),
            ("set", [element]) => Some(Self::collection(element, Type::set)),
            ("map", [element]) => Some(Self::collection(element, Type::map)),
            ("tuple", [elements]) => elements.as_list().map(Self::tuple),
            ("object", [attributes]) => attributes.as_map().map(Self::object),
            _ => None,
        };
        read.unwrap_or_else(|| Err(misuse(expr, Some(&call.name)).into()))
    }

    /// Fills in the defaults, then converts.
    pub fn convert(&self, value: &Value) -> Result<Value, PathError> {
        convert(&self.defaults.apply(value), &self.ty)
    }

    fn collection(element: &Expr, of: fn(Type) -> Type) -> Result<Self, Diagnostics> {
        let mut defaults = Defaults::default();
        let ty = of(Self::read(element)?.nest_in(&mut defaults, "".into()));
        Ok(Self { ty, defaults })
    }

    fn tuple(elements: &[Expr]) -> Result<Self, Diagnostics> {
        let mut defaults = Defaults::default();
        let mut types = Vec::new();
        for (index, element) in elements.iter().enumerate() {
            types.push(Self::read(element)?.nest_in(&mut defaults, index.to_string().into()));
        }
        Ok(Self { ty: Type::tuple(types), defaults })
    }

    fn object(attributes: &[ObjectItem]) -> Result<Self, Diagnostics> {
        let mut defaults = Defaults::default();
        let mut types = BTreeMap::new();
        let mut optional = Vec::new();
        for ObjectItem { key, value } in attributes {
            let name = key.key_as_traversal().filter(|key| key.steps.is_empty()).map(|key| key.root);
            let name =
                name.ok_or_else(|| invalid(key, "An attribute's name is a bare word.").help("Remove any quotes."))?;
            let attribute =
                match value.as_call().filter(|call| &*call.name == "optional").map(|call| &call.arguments[..]) {
                    None => Self::read(value)?,
                    Some([ty, default @ ..]) if default.len() < 2 => {
                        let attribute = Self::read(ty)?;
                        if let [default] = default {
                            defaults.values.insert(name.clone(), attribute.default(default)?);
                        }
                        optional.push(name.clone());
                        attribute
                    }
                    Some(_) => {
                        let error = invalid(value, "`optional` takes a type, and perhaps a default.");
                        return Err(error.help("Write it like `optional(number, 1)`.").into());
                    }
                };
            let ty = attribute.nest_in(&mut defaults, name.clone());
            if types.insert(name.clone(), ty).is_some() {
                let error = invalid(key, &format!("The attribute `{name}` is listed twice."));
                return Err(error.help("Remove one of the two.").into());
            }
        }
        Ok(Self { ty: Type::object_with_optional(types, optional), defaults })
    }

    fn default(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        let mut diagnostics = Diagnostics::new();
        let value = evaluate_constant(expr, &mut diagnostics);
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        convert(&value, &self.ty).map_err(|error| {
            Diagnostic::error(Code::InvalidDefault, "Invalid default value for optional attribute")
                .detail(format!("The default does not fit the attribute's type: {error}."))
                .at(expr.span())
                .help("Change the default or the type.")
                .into()
        })
    }

    /// Hands the defaults to the type that holds this one.
    fn nest_in(self, outer: &mut Defaults, key: Name) -> Type {
        if !self.defaults.is_empty() {
            outer.children.insert(key, self.defaults);
        }
        self.ty
    }
}

fn misuse(expr: &Expr, word: Option<&str>) -> Diagnostic {
    let all = "The types are string, number, bool, any, list(T), set(T), map(T), tuple([T]) and object({ name = T }).";
    let Some(word) = word else { return invalid(expr, "A type is needed here, not a value.").help(all) };
    match CONSTRUCTORS.iter().find(|(name, _)| *name == word) {
        Some((_, example)) => invalid(expr, &format!("`{word}` takes one argument, which says what it holds."))
            .help(format!("Write it like `{example}`.")),
        None if word == "optional" => invalid(expr, "Only an object's attribute can be `optional`.")
            .help("To make a variable optional, give it a `default`."),
        None if KEYWORDS.contains(&word) => {
            invalid(expr, &format!("`{word}` takes no arguments.")).help("Remove the parentheses.")
        }
        None => {
            let names = KEYWORDS.into_iter().chain(CONSTRUCTORS.map(|(name, _)| name));
            invalid(expr, &format!("`{word}` is not a type.")).suggest(word, names).help(all)
        }
    }
}

fn invalid(expr: &Expr, detail: &str) -> Diagnostic {
    Diagnostic::error(Code::InvalidType, "Invalid type specification").detail(detail).at(expr.span())
}
