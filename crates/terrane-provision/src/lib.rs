//! Provisioners: `local-exec`, and `file` and `remote-exec` over SSH. Internal to terrane, with no stable API.

mod local_exec;
mod report;
mod schema;
#[cfg(feature = "remote")]
mod ssh;
#[cfg(test)]
mod tests;

use terrane_base::{Code, Diagnostic, RootDir};
use terrane_value::Value;

use report::Report;
pub use schema::{KINDS, connection_schema, schema};

/// Checks what the schema cannot. The configuration may hold unknowns.
pub fn validate(kind: &str, config: &Value) -> Result<(), Diagnostic> {
    let choices: &[&str] = match kind {
        "file" => &["source", "content"],
        "remote-exec" => &["inline", "script", "scripts"],
        _ => return Ok(()),
    };
    let given: Vec<_> = choices.iter().filter_map(|name| config.get(name)).filter(|value| !value.is_null()).collect();
    if !given.is_empty() && given.iter().filter(|value| value.is_known()).count() <= 1 {
        return Ok(());
    }
    Err(Diagnostic::error(Code::ProvisionerArguments, format!("Invalid {kind} provisioner configuration"))
        .detail(format!("This provisioner takes exactly one of {}, and has {}.", choices.join(", "), given.len()))
        .help("Give one of those arguments. For several steps, write several provisioners."))
}

/// Runs a provisioner to its end. `is_stopped` ends only the wait for a connection. The values must be wholly known, and of
/// the schemas' types.
///
/// If the configuration was `sensitive`, neither it nor what the provisioner prints reaches `output` or the error.
/// The connection may keep its marks; a marked argument is then left out of messages.
pub fn run(
    kind: &str,
    config: &Value,
    connection: Option<&Value>,
    root_dir: &RootDir,
    sensitive: bool,
    output: &dyn Fn(&str),
    #[cfg_attr(not(feature = "remote"), expect(unused_variables))] is_stopped: &dyn Fn() -> bool,
) -> Result<(), Diagnostic> {
    validate(kind, config)?;
    let mut report = Report::new(kind, sensitive, output);
    if !connects(kind) {
        return local_exec::run(config, root_dir, &mut report);
    }
    let connection = connection.filter(|connection| !connection.is_null()).ok_or_else(|| {
        Diagnostic::error(Code::ConnectionMissing, "Missing connection configuration for provisioner")
            .detail(format!("The {kind} provisioner works on another machine, and nothing says which."))
            .help("Add a `connection` block to the provisioner or to its resource.")
    })?;
    validate_connection(connection)?;
    #[cfg(feature = "remote")]
    return ssh::run(kind, config, connection, root_dir, &mut report, is_stopped);
    #[cfg(not(feature = "remote"))]
    Err(report.error("This build of terrane has no SSH client.").help("Build it with the feature `remote`."))
}

/// Whether a kind of provisioner uses its `connection`.
pub fn connects(kind: &str) -> bool {
    kind != "local-exec"
}

/// Refuses a kind of connection that cannot be made. The value may hold unknowns.
pub fn validate_connection(connection: &Value) -> Result<(), Diagnostic> {
    if text(connection, "type").is_none_or(|kind| kind == "ssh") {
        return Ok(());
    }
    Err(Diagnostic::error(Code::ConnectionType, "Unsupported connection type")
        .detail("terrane connects only over SSH. WinRM is not supported.")
        .help("Use `type = \"ssh\"`. For Windows, enable its OpenSSH server and set `target_platform = \"windows\"`."))
}

/// A string argument, unless it is null or empty.
fn text<'a>(config: &'a Value, name: &str) -> Option<&'a str> {
    config.get(name)?.as_str().filter(|text| !text.is_empty())
}

/// The strings of a list argument, without its nulls.
fn texts<'a>(config: &'a Value, name: &str) -> Vec<&'a str> {
    config.get(name).map_or(&[][..], Value::children).iter().filter_map(Value::as_str).collect()
}
