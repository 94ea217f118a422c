//! HCL, native and JSON: parsing, formatting and editing. Internal to terrane, with no stable API.
//!
//! A file parses to a [`Body`], which is read by saying what it should hold ([`Body::content`]), because JSON does not
//! tell arguments from blocks. Argument values are [`Expr`]s. Broken input gives diagnostics and whatever could be
//! read.

mod body;
mod expr;
mod file;
mod format;
mod json;
mod lex;
mod parse;
mod statics;

pub use body::{Attribute, Block, BlockLabel, Body, Content, Schema, Shape};
pub use expr::{BinaryOp, Call, Conditional, Expr, ExprKind, For, ObjectItem, Step, StepKind, Traversal, UnaryOp};
pub use file::{MAX_FILE_BYTES, decode_source, parse_file, read_source};
pub use format::format;
pub use json::{JsonString, parse_json, parse_json_expression};
pub use parse::{parse_expression, parse_native, parse_template};
pub use statics::Key;

/// How deep blocks, brackets, templates and conditionals may nest. Every walk of a tree may recurse because of it.
pub const MAX_NESTING: usize = 256;
