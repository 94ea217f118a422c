//! A module's names in order, for suggesting one. They are sorted when the first wrong reference is met.

use super::ModuleNodes;

pub(super) struct Spellings {
    pub variables: Vec<String>,
    pub locals: Vec<String>,
    pub calls: Vec<String>,
    /// Resources, variables and locals, as a reference has them.
    pub references: Vec<String>,
}

impl Spellings {
    pub fn of<'m>(module: &'m ModuleNodes<'_>) -> &'m Self {
        module.spellings.get_or_init(|| {
            let resources = module.config.resources.keys().map(ToString::to_string);
            let variables = module.variables.keys().map(|name| format!("var.{name}"));
            let locals = module.locals.keys().map(|name| format!("local.{name}"));
            Self {
                variables: sorted(module.variables.keys()),
                locals: sorted(module.locals.keys()),
                calls: sorted(module.children.keys()),
                references: sorted(resources.chain(variables).chain(locals)),
            }
        })
    }
}

fn sorted(names: impl Iterator<Item = impl ToString>) -> Vec<String> {
    let mut names: Vec<_> = names.map(|name| name.to_string()).collect();
    names.sort_unstable();
    names
}
