//! The providers that `init` installed, as the engine and the views use them. None starts until it is needed.

use std::sync::Arc;

use terrane_base::Diagnostics;
use terrane_config::Config;
use terrane_install::Installed;
use terrane_provider::plugin::{Options, Patience, Plugin, PluginProviders};
use terrane_provider::{BuiltinProvider, Providers};

use crate::{RemoteStates, Root, builtin_functions};

pub fn installed(
    root: &Root,
    config: &Config,
    remote_states: Arc<dyn RemoteStates>,
) -> Result<Arc<dyn Providers>, Diagnostics> {
    let plugins = root.installation.providers(config)?.into_iter().map(|(source, found)| (source, plugin(found)));
    terrane_os::process::raise_open_file_limit();
    let operator = root.settings.operator.clone();
    let options = Options {
        root_dir: root.settings.dir.clone(),
        schema_cache: Some(root.installation.dirs.cache.join("schemas")),
        patience: Patience {
            notice: Arc::new(move |source, call, waited| {
                let what = call.map_or("start".to_owned(), |call| format!("answer {call}"));
                operator.progress(&format!("Still waiting for {source} to {what}... [{}s elapsed]", waited.as_secs()));
            }),
            ..Patience::default()
        },
    };
    let builtin = BuiltinProvider::new(move |arguments| remote_states.outputs(arguments), builtin_functions::call);
    Ok(Arc::new(PluginProviders::new(plugins, builtin, &options)))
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
