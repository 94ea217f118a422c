//! The providers that `init` installed, as the engine and the views use them. None starts until it is needed.

use std::sync::Arc;

use terrane_backend::Observer;
use terrane_base::Diagnostics;
use terrane_config::Config;
use terrane_install::Installed;
use terrane_provider::plugin::{Options, Patience, Plugin, PluginProviders};
use terrane_provider::{BuiltinProvider, Providers};

use super::Root;
use crate::backend::Keys;
use crate::view::notices::Notices;

impl Root<'_> {
    /// The providers for showing a state: those in the lock file, whatever the called modules need.
    pub fn providers_for_state(&self) -> Result<Arc<dyn Providers>, Diagnostics> {
        self.providers_of(&Config::from_files(&[])?, &Keys::default())
    }

    /// `keys` open the states that `terraform_remote_state` reads.
    pub(super) fn providers_of(&self, config: &Config, keys: &Keys) -> Result<Arc<dyn Providers>, Diagnostics> {
        let plugins = self.installation.providers(config)?.into_iter().map(|(source, found)| (source, plugin(found)));
        terrane_provider::open_files::raise_limit();
        let notices = Notices(self.cx.ui);
        let options = Options {
            schema_cache: Some(self.installation.dirs.cache.join("schemas")),
            patience: Patience {
                notice: Arc::new(move |source, call, waited| {
                    let what = call.map_or("start".to_owned(), |call| format!("answer {call}"));
                    notices
                        .progress(&format!("Still waiting for {source} to {what}... [{}s elapsed]", waited.as_secs()));
                }),
                ..Patience::default()
            },
        };
        let builtin = BuiltinProvider::new(keys.remote_state_reader(), super::tfvars::call);
        Ok(Arc::new(PluginProviders::new(plugins, builtin, &options)))
    }
}

fn plugin(installed: Installed) -> Plugin {
    match installed {
        Installed::Package { executable, version, checksum } => {
            Plugin::Package { executable, version: version.to_string(), checksum }
        }
        Installed::DevOverride { executable } => Plugin::DevOverride { executable },
        Installed::Reattach { protocol, network, address } => Plugin::Reattach { protocol, network, address },
    }
}
