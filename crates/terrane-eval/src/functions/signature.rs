//! How a function declares its parameters and its result.

use terrane_value::Type;

use super::call::{Call, Outcome};

pub struct Function {
    pub name: &'static str,
    pub description: &'static str,
    /// Only the last may be variadic.
    pub parameters: Vec<Parameter>,
    /// Holds `Dynamic` where the type depends on the arguments.
    pub return_type: Type,
    pub(super) exact_type: Option<fn(&Call) -> Outcome<Type>>,
    pub(super) body: fn(&Call) -> Outcome,
    pub(super) may_give_null: bool,
    pub(super) impure: bool,
    pub(super) unifies: bool,
}

pub struct Parameter {
    pub name: &'static str,
    pub ty: Type,
    pub nullable: bool,
    pub variadic: bool,
    /// Whether a variadic parameter takes at most one argument.
    pub(super) optional: bool,
    /// Whether an argument may be of no decided type. If not, such an argument makes the result's type undecided.
    pub(super) untyped: bool,
    pub(super) needs: Needs,
    pub(super) marking: Marking,
}

/// How much of an argument must be known for the body to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Needs {
    Nothing,
    Outline,
    Everything,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Marking {
    /// All of the argument's marks move to the result.
    Moved,
    /// They are put on the result and also left in place, which saves rebuilding the argument.
    Copied,
    /// The argument's own marks move to the result; its parts keep theirs.
    Outermost,
    /// The body deals with them.
    Left,
}

pub(super) fn function<const N: usize>(
    name: &'static str,
    parameters: [Parameter; N],
    return_type: Type,
    body: fn(&Call) -> Outcome,
) -> Function {
    let parameters = parameters.into();
    Function {
        name,
        description: "",
        parameters,
        return_type,
        exact_type: None,
        body,
        may_give_null: false,
        impure: false,
        unifies: false,
    }
}

impl Function {
    pub(super) fn about(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    /// Checks the arguments and gives the result's type. It runs before the body, on unknown arguments too.
    pub(super) fn typed_by(self, exact_type: fn(&Call) -> Outcome<Type>) -> Self {
        Self { exact_type: Some(exact_type), ..self }
    }

    /// Without this, an unknown result is refined as not null.
    pub(super) fn maybe_null(self) -> Self {
        Self { may_give_null: true, ..self }
    }

    pub(super) fn impure(self) -> Self {
        Self { impure: true, ..self }
    }

    /// It finds one type for several values, and so cannot be sure of that while one of them has no type yet.
    pub(super) fn unifying(self) -> Self {
        Self { unifies: true, ..self }
    }

    /// Whether one call's result may stand for another's with the same arguments and files.
    pub(crate) fn is_repeatable(&self) -> bool {
        !self.impure && !self.is_console_only()
    }

    /// Whether the function exists only in the console.
    pub fn is_console_only(&self) -> bool {
        self.name == "type"
    }
}

pub(super) fn parameter(name: &'static str, ty: Type) -> Parameter {
    Parameter {
        name,
        ty,
        nullable: false,
        variadic: false,
        optional: false,
        untyped: false,
        needs: Needs::Outline,
        marking: Marking::Moved,
    }
}

pub(super) fn string(name: &'static str) -> Parameter {
    parameter(name, Type::String)
}

pub(super) fn number(name: &'static str) -> Parameter {
    parameter(name, Type::Number)
}

pub(super) fn any(name: &'static str) -> Parameter {
    parameter(name, Type::Dynamic)
}

impl Parameter {
    pub(super) fn or_null(self) -> Self {
        Self { nullable: true, untyped: true, ..self }
    }

    pub(super) fn or_untyped(self) -> Self {
        Self { untyped: true, ..self }
    }

    pub(super) fn or_unknown(self) -> Self {
        Self { needs: Needs::Nothing, ..self }
    }

    pub(super) fn wholly_known(self) -> Self {
        Self { needs: Needs::Everything, ..self }
    }

    pub(super) fn repeated(self) -> Self {
        Self { variadic: true, ..self }
    }

    pub(super) fn optional(self) -> Self {
        Self { variadic: true, optional: true, ..self }
    }

    pub(super) fn marks_copied(self) -> Self {
        Self { marking: Marking::Copied, ..self }
    }

    pub(super) fn parts_marked(self) -> Self {
        Self { marking: Marking::Outermost, ..self }
    }

    pub(super) fn marked(self) -> Self {
        Self { marking: Marking::Left, ..self }
    }
}
