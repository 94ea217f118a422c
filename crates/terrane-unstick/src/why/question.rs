//! What the user asks about.

use terrane_base::addr::{ModuleInstance, Target};
use terrane_base::{Diagnostic, Name, SourceFile};
use terrane_syntax::Expr;

/// These read as resource types in an address, but begin references to other things.
const VALUE_ROOTS: [&str; 7] = ["var", "local", "path", "terraform", "tofu", "count", "each"];

pub enum Question {
    /// A resource, one instance, or a module.
    Objects(Target),
    Output(ModuleInstance, Name),
    Expression(Expr),
}

impl Question {
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        // A plan writes keys that are not known as `[*]`.
        let target = text.trim().replace("[*].", ".").trim_end_matches("[*]").parse::<Target>().ok();
        if let Some(target) = target {
            let managed = target.resource().filter(|resource| resource.is_managed());
            let type_name = managed.map(|resource| &*resource.type_name);
            if let Target::Resource(addr) = &target
                && type_name == Some("output")
            {
                return Ok(Self::Output(addr.module.clone(), addr.resource.name.clone()));
            }
            if type_name.is_none_or(|name| !VALUE_ROOTS.contains(&name)) {
                return Ok(Self::Objects(target));
            }
        }
        // A heredoc ends only with a line ending.
        let expr = terrane_syntax::parse_expression(&SourceFile::new("<expression>", format!("{text}\n")));
        expr.map(Self::Expression).map_err(|error| {
            error.help("Give an address or an expression, in single quotes so that the shell leaves it alone.")
        })
    }
}
