//! Putting off a call that reads a file which the apply has yet to write.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use terrane_syntax::{Call, Expr};
use terrane_value::{AwaitedFile, FileNeed, Origin, Type, Value};

use crate::functions::locate;
use crate::{FileRead, Scope};

/// An unknown to stand for the first argument, if that names a file which has to be waited for.
/// With `is_tried`, an error would be caught.
pub(super) fn path_argument(
    scope: &dyn Scope,
    name: &str,
    call: &Call,
    expr: &Expr,
    path: &Value,
    is_tried: bool,
) -> Option<Value> {
    if !name.starts_with("file") && name != "templatefile" {
        return None;
    }
    let context = scope.function_context()?;
    let text = path.as_str()?;
    let is_optional = is_tried || matches!(name, "fileexists" | "fileset");
    let writer =
        context.files?.writer(&FileRead { path: text, argument: call.arguments.first()?.span(), is_optional })?;
    let located = locate(context.base_dir, text)?;
    let need = match name {
        "fileexists" => FileNeed::Asks,
        _ if is_optional || located.exists() => FileNeed::Met,
        _ => FileNeed::Unmet,
    };
    let path_digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&located);
    let file = AwaitedFile { function: name.into(), span: expr.span().clone(), writer, path_digest, need };
    Some(Value::unknown_from(Type::String, Origin::File(file).into()).with_marks(path.marks()))
}
