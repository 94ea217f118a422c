//! The expression tree. Operator chains and traversals are flat lists, so that a tree is only as deep as the parser's
//! nesting limit allows, however long the text is.

use std::fmt;
use std::sync::Arc;

use terrane_base::{Name, Span};

use crate::JsonString;

/// An expression and where it was written. It clones in constant time.
#[derive(Clone)]
pub struct Expr(Arc<Inner>);

struct Inner {
    kind: ExprKind,
    span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    Null,
    Bool(bool),
    Integer(i64),
    /// Any other number, as written.
    Decimal(Name),
    /// Text with no interpolation, its escapes resolved.
    String(Name),
    /// Parts to be joined as text. An `%{ if }` is a `Conditional` of two templates.
    Template(Vec<Expr>),
    /// A template's `%{ for }`: a `For` whose results are joined as text.
    TemplateLoop(Expr),
    /// A template that is one interpolation and nothing else, which gives its value unconverted.
    Interpolation(Expr),
    /// A string in a JSON file, whose meaning depends on where it is used.
    JsonString(JsonString),
    Tuple(Vec<Expr>),
    Object(Vec<ObjectItem>),
    /// A name and the steps that follow it.
    Reference(Traversal),
    /// Steps that follow anything but a name.
    Access(Expr, Vec<Step>),
    Call(Call),
    Unary(UnaryOp, Expr),
    /// Operators applied from left to right; precedence is already expressed by the nesting of the right operands.
    Binary(Expr, Vec<(BinaryOp, Expr)>),
    Conditional(Conditional),
    For(For),
    Parentheses(Expr),
    /// Stands for text that did not parse. Its error has been reported.
    Invalid,
}

/// One `key = value` of an object. A key that is a bare name is a `String`.
#[derive(Clone, Debug)]
pub struct ObjectItem {
    pub key: Expr,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: Name,
    pub root_span: Span,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StepKind {
    Attribute(Name),
    /// `[key]`, or the older `.0`.
    Index(Expr),
    /// Applies the next `reach` steps to each element: all that are left for `[*]`, only the dotted ones for `.*`.
    Splat {
        reach: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Call {
    /// The whole name, with any namespaces: `provider::aws::arn_parse`.
    pub name: Name,
    pub name_span: Span,
    pub arguments: Vec<Expr>,
    /// Whether the last argument is followed by `...`.
    pub expand_last: bool,
}

#[derive(Debug)]
pub struct Conditional {
    pub condition: Expr,
    pub then: Expr,
    pub otherwise: Expr,
}

#[derive(Debug)]
pub struct For {
    pub key_name: Option<Name>,
    pub value_name: Name,
    pub collection: Expr,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    /// Whether the value is followed by `...`.
    pub group: bool,
    pub condition: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Self {
        Self(Arc::new(Inner { kind, span }))
    }

    pub fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    pub fn span(&self) -> &Span {
        &self.0.span
    }

    /// Visits the expressions directly inside this one, in the order written.
    pub fn each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        match self.kind() {
            ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Integer(_)
            | ExprKind::Decimal(_)
            | ExprKind::String(_)
            | ExprKind::Invalid => {}
            ExprKind::JsonString(string) => string.template(self.span()).into_iter().flatten().for_each(visit),
            ExprKind::Template(items) | ExprKind::Tuple(items) => items.iter().for_each(visit),
            ExprKind::TemplateLoop(inner)
            | ExprKind::Interpolation(inner)
            | ExprKind::Unary(_, inner)
            | ExprKind::Parentheses(inner) => visit(inner),
            ExprKind::Object(items) => items.iter().flat_map(|item| [&item.key, &item.value]).for_each(visit),
            ExprKind::Reference(traversal) => traversal.steps.iter().filter_map(Step::index).for_each(visit),
            ExprKind::Access(base, steps) => {
                std::iter::once(base).chain(steps.iter().filter_map(Step::index)).for_each(visit);
            }
            ExprKind::Call(call) => call.arguments.iter().for_each(visit),
            ExprKind::Binary(first, rest) => {
                std::iter::once(first).chain(rest.iter().map(|(_, operand)| operand)).for_each(visit);
            }
            ExprKind::Conditional(it) => [&it.condition, &it.then, &it.otherwise].into_iter().for_each(visit),
            ExprKind::For(it) => {
                std::iter::once(&it.collection).chain(&it.key).chain([&it.value]).chain(&it.condition).for_each(visit);
            }
        }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}

impl Traversal {
    pub fn span(&self) -> Span {
        self.span_through(self.steps.len())
    }

    /// The span of the root and the first `steps` steps.
    pub fn span_through(&self, steps: usize) -> Span {
        self.steps.iter().take(steps).next_back().map_or_else(|| self.root_span.clone(), |s| self.root_span.to(&s.span))
    }

    /// The name of the step at this position, if it is an attribute.
    pub fn attribute(&self, position: usize) -> Option<&Name> {
        self.steps.get(position)?.attribute()
    }
}

impl Step {
    pub fn attribute(&self) -> Option<&Name> {
        if let StepKind::Attribute(name) = &self.kind { Some(name) } else { None }
    }

    pub fn index(&self) -> Option<&Expr> {
        if let StepKind::Index(key) = &self.kind { Some(key) } else { None }
    }
}

impl Call {
    /// The provider's local name and the function's, for `provider::NAME::FUNCTION`.
    pub fn provider_function(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("provider::")?.rsplit_once("::")
    }
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Or => "||",
            Self::And => "&&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Modulo => "%",
        }
    }

    /// Higher binds tighter.
    pub(crate) fn precedence(self) -> u8 {
        match self {
            Self::Or => 1,
            Self::And => 2,
            Self::Equal | Self::NotEqual => 3,
            Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual => 4,
            Self::Add | Self::Subtract => 5,
            Self::Multiply | Self::Divide | Self::Modulo => 6,
        }
    }
}
