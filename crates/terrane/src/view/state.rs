//! A state for people: `show`, `state show` and the outputs that follow an apply.

use std::collections::BTreeMap;

use terrane_base::addr::{InstanceAddr, ObjectAddr, ProviderSource, Resource, ResourceMode};
use terrane_base::{Diagnostic, Name, quote};
use terrane_provider::Providers;
use terrane_state::{Instance, Output, State};

use super::diff::{ObjectChange, Printer};
use super::style::{Palette, inert_line, put};
use super::{objects, value};

pub fn whole(state: &State, providers: &dyn Providers, palette: Palette) -> Result<String, Diagnostic> {
    if state.is_empty() {
        return Ok("The state file is empty. No resources are represented.\n".to_owned());
    }
    let mut parts = Vec::new();
    for (addr, resource) in state.resources() {
        for (key, stored) in &resource.instances {
            parts.push(instance(&addr.instance(key.clone()), stored, &resource.provider.source, providers, palette)?);
        }
    }
    let mut out = parts.join("\n");
    if !state.outputs.is_empty() {
        out.push_str("\n\nOutputs:\n\n");
    }
    for (name, output) in &state.outputs {
        put!(out, "{} = ", inert_line(name));
        if output.sensitive {
            out.push_str("(sensitive value)");
        } else {
            Printer { out: &mut out, palette, symbols: false }.value(&output.value);
        }
        out.push('\n');
    }
    Ok(out)
}

/// An instance's current object, then its deposed ones.
pub fn instance(
    addr: &InstanceAddr,
    stored: &Instance,
    source: &ProviderSource,
    providers: &dyn Providers,
    palette: Palette,
) -> Result<String, Diagnostic> {
    let schema = objects::schema(providers, source, &addr.resource)?;
    let mut out = String::new();
    for (deposed, object) in stored.objects() {
        let value =
            objects::stored_value(&ObjectAddr { instance: addr.clone(), deposed: deposed.cloned() }, object, &schema)?;
        let [value] = objects::hide_copied_secrets(&addr.resource, [&value]);
        let status = match deposed {
            Some(key) => format!(" (deposed object {key})"),
            None if object.tainted => " (tainted)".to_owned(),
            None => String::new(),
        };
        let gap = if out.is_empty() { "" } else { "\n" };
        put!(out, "{gap}{}\n{} ", inert_line(&format!("# {addr}:{status}")), block_header(&addr.resource));
        let change = ObjectChange { show_unchanged: true, ..ObjectChange::new(Some(&schema.block), &value, &value) };
        Printer { out: &mut out, palette, symbols: false }.object(&change);
        out.push('\n');
    }
    Ok(out)
}

/// `resource "aws_instance" "web"`
pub fn block_header(resource: &Resource) -> String {
    let keyword = if resource.mode == ResourceMode::Managed { "resource" } else { resource.mode.as_str() };
    format!("{keyword} {} {}", quote(&resource.type_name), quote(&resource.name))
}

/// A line for each output, as `output` prints them.
pub fn outputs(outputs: &BTreeMap<Name, Output>) -> String {
    let mut out = String::new();
    for (name, output) in outputs {
        let value = if output.sensitive { "<sensitive>".to_owned() } else { value::format(&output.value) };
        put!(out, "{} = {value}\n", inert_line(name));
    }
    out
}
