//! The providers that the state's objects need, against the lock file and the installed packages.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use terrane_base::addr::ResourceAddr;
use terrane_base::{Code, Diagnostic};
use terrane_install::{LOCK_FILE, Lock};
use terrane_provider::{ProviderSchema, Providers};
use terrane_state::{ResourceState, State};

use super::{Check, Report};

impl Report {
    /// It needs no configuration. What that asks of the lock file is checked when an engine is made for it.
    pub fn examine_stored_providers(&mut self, state: &State, lock: &Lock, providers: &dyn Providers) {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for (addr, resource) in state.resources().filter(|(addr, _)| addr.resource.is_managed()) {
            users.entry(&resource.provider.source).or_default().push((addr, resource));
        }
        for (stored, resources) in users {
            // The two public registries serve the same providers.
            let locked = lock.providers.iter().find(|(source, _)| source.same_provider(stored));
            let source = locked.map_or(stored, |(source, _)| source);
            let title = locked.map_or(stored.short(), |(_, it)| format!("{} {}", source.short(), it.version));
            match providers.schema(source) {
                Ok(schemas) => self.examine_schemas(&schemas, &title, &resources),
                Err(error) if error.code != Code::ProviderMissing => self.fail(Check::Providers, error.into()),
                Err(_) => {
                    let cause = match locked {
                        Some(_) => {
                            format!("{LOCK_FILE} selects it, but it is not installed, or its package has changed")
                        }
                        None => format!("{LOCK_FILE} selects no version of it"),
                    };
                    self.failed.insert(Check::Providers);
                    self.add_about(Check::Providers, resources.iter().map(|(addr, _)| (addr, String::new())), |_| {
                        Diagnostic::error(Code::ProviderMissing, "The state needs a provider that is missing")
                            .detail(format!("The provider {title} cannot be used: {cause}. It manages:"))
                            .help("Install it:\n  terrane init")
                    });
                }
            }
        }
    }

    fn examine_schemas(
        &mut self,
        schemas: &ProviderSchema,
        title: &str,
        resources: &[(&ResourceAddr, &ResourceState)],
    ) {
        let mut newer = Vec::new();
        let mut older = Vec::new();
        for (addr, resource) in resources {
            let Ok(schema) = schemas.resource(addr.resource.mode, &addr.resource.type_name) else {
                newer.push((addr, " is of a type that this version does not have".to_owned()));
                continue;
            };
            let objects = resource.instances.values().flat_map(|instance| instance.objects());
            let stored = objects.map(|(_, object)| object.schema_version).max().unwrap_or(schema.version);
            let remark = || format!(" is stored with schema version {stored}, and the provider has {}", schema.version);
            match stored.cmp(&schema.version) {
                Ordering::Greater => newer.push((addr, remark())),
                Ordering::Less => older.push((addr, remark())),
                Ordering::Equal => {}
            }
        }
        self.add_about(Check::Providers, newer, |_| {
            Diagnostic::warning(Code::ProviderOlder, "The state was written with another version of a provider")
                .detail(format!("The provider {title}, which {LOCK_FILE} selects, cannot read these:"))
                .help("Allow the version that wrote them in `required_providers`, then select it:\n  terrane init -upgrade")
        });
        self.add_about(Check::Providers, older, |_| {
            Diagnostic::warning(Code::StateNeedsUpgrade, "The state was written with an older version of a provider")
                .detail(format!("Until the provider {title} has upgraded these, they cannot be shown:"))
                .help("Store them in the new form, which the older version cannot read:\n  terrane apply -refresh-only")
        });
    }
}
