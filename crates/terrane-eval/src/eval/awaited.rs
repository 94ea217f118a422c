//! Putting off a call that reads a file which the apply has yet to write.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use terrane_syntax::Call;
use terrane_value::{AwaitedFile, FileNeed, Origin, Type, Value};

use crate::functions::locate;
use crate::shared::Read;
use crate::{CallSite, FileRead};

pub(super) fn reads_files(function: &str) -> bool {
    function.starts_with("file") || function == "templatefile"
}

/// An unknown to stand for the first argument, if that names a file which has to be waited for.
/// With `is_tried`, an error would be caught.
pub(super) fn path_argument(
    site: &CallSite<'_>,
    name: &str,
    call: &Call,
    path: &Value,
    is_tried: bool,
) -> Option<Value> {
    if !reads_files(name) {
        return None;
    }
    let context = site.scope.function_context()?;
    let (text, argument) = (path.as_name()?, call.arguments.first()?.span());
    let is_optional = is_tried || matches!(name, "fileexists" | "fileset");
    let writer = context.files?.writer(&FileRead { path: text, argument, is_optional });
    site.trail.push(Read::Wait { path: text.clone(), argument: argument.clone(), is_optional, writer: writer.clone() });
    let writer = writer?;
    let located = locate(context.base_dir, text)?;
    site.trail.push(Read::of_file(located.clone()));
    let need = match name {
        "fileexists" => FileNeed::Asks,
        _ if is_optional || located.exists() => FileNeed::Met,
        _ => FileNeed::Unmet,
    };
    let path_digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&located);
    let file = AwaitedFile { function: name.into(), span: site.span.clone(), writer, path_digest, need };
    Some(Value::unknown_from(Type::String, Origin::File(file).into()).with_marks(path.marks()))
}
