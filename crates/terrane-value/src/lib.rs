//! Types and values, with unknowns and marks. Internal to terrane, with no stable API.

mod compare;
mod convert;
mod display;
mod entries;
pub mod json;
mod marks;
pub mod msgpack;
mod number;
mod path;
mod set;
mod text;
mod types;
mod unknown;
mod value;
mod walk;

pub use convert::{Defaults, can_convert, convert, unify};
pub use entries::Entries;
pub use marks::Marks;
pub use number::{Notation, Number, NumberError};
pub use path::{Path, PathError, PathStep, arguments_of};
pub use text::{go_quote, normalize, safe_prefix};
pub use types::{ObjectType, TupleType, Type};
pub use unknown::{AwaitedFile, Bound, FileNeed, Origin, Origins, Refinements, Unknown};
pub use value::{Kind, Value};

/// How deeply a value or type may nest in JSON or msgpack. Writing is held to it too, so all that is written can be
/// read.
pub const MAX_DEPTH: usize = 500;

/// The depth of a part of something at `depth`, unless that is past the limit.
fn deeper(depth: usize) -> Result<usize, PathError> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(PathError::new(format!("the value is nested more than {MAX_DEPTH} levels deep")))
    }
}
