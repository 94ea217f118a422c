//! Values for root variables.

use std::collections::BTreeMap;

use terrane_base::{Name, Span};
use terrane_value::Value;

/// The engine converts them, applies defaults and reports those that are missing.
pub type Inputs = BTreeMap<Name, Input>;

#[derive(Clone, Debug)]
pub struct Input {
    pub value: Value,
    /// Where a variables file sets it.
    pub span: Option<Span>,
}
