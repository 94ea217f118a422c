//! The providers of a real run: the built-in one, and plugins started as few times as possible.
//!
//! A process can be configured only once, but until then it can give its schema, validate and run functions. So
//! unconfigured processes wait in a queue, where all may use the first, until a configuration takes it.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use terrane_base::Diagnostic;
use terrane_base::addr::ProviderSource;

use super::cache::{self, RawSchema};
use super::client::Client;
use super::grpc::Address;
use super::link::{Link, Patience};
use super::schema;
use super::wire::Protocol;
use crate::{BuiltinProvider, Provider, ProviderSchema, Providers};

/// The most processes of one provider that are started ahead of need; a large one takes 300 MB.
const MOST_AHEAD: usize = 4;

/// Where a provider comes from.
#[derive(Clone, Debug)]
pub enum Plugin {
    /// An installed package. Its schema is cached by its checksum.
    Package { executable: PathBuf, version: String, checksum: String },
    /// A development build, which may change at any time.
    DevOverride { executable: PathBuf },
    /// A process that runs already, from `TF_REATTACH_PROVIDERS`. The network is `unix` or `tcp`.
    Reattach { protocol: u32, network: String, address: String },
}

#[derive(Clone, Default)]
pub struct Options {
    /// The directory of cached schemas, if they are to be cached.
    pub schema_cache: Option<PathBuf>,
    pub patience: Patience,
}

pub struct PluginProviders {
    builtin: Arc<BuiltinProvider>,
    pools: BTreeMap<ProviderSource, Pool>,
}

struct Pool {
    source: ProviderSource,
    plugin: Plugin,
    options: Options,
    schema: OnceLock<Result<Arc<ProviderSchema>, Diagnostic>>,
    processes: Mutex<Processes>,
}

#[derive(Default)]
struct Processes {
    unconfigured: VecDeque<Arc<Link>>,
    /// Those handed out for configuring. The latest can validate too, for as long as its owner keeps it.
    taken: Vec<Weak<Link>>,
}

impl PluginProviders {
    /// Starts nothing yet.
    pub fn new(
        plugins: impl IntoIterator<Item = (ProviderSource, Plugin)>,
        builtin: BuiltinProvider,
        options: &Options,
    ) -> Self {
        let pool = |(source, plugin): (ProviderSource, Plugin)| {
            let (schema, processes) = (OnceLock::new(), Mutex::default());
            (source.clone(), Pool { source, plugin, options: options.clone(), schema, processes })
        };
        Self { builtin: Arc::new(builtin), pools: plugins.into_iter().map(pool).collect() }
    }

    fn pool(&self, source: &ProviderSource) -> Result<&Pool, Diagnostic> {
        let under_other_registry = || self.pools.values().find(|pool| pool.source.same_provider(source));
        self.pools.get(source).or_else(under_other_registry).ok_or_else(|| crate::provider::not_installed(source))
    }
}

impl Providers for PluginProviders {
    fn schema(&self, source: &ProviderSource) -> Result<Arc<ProviderSchema>, Diagnostic> {
        if *source == BuiltinProvider::schema().source {
            return Ok(BuiltinProvider::schema().clone());
        }
        self.pool(source)?.schema()
    }

    fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        if *source == BuiltinProvider::schema().source {
            return Ok(self.builtin.clone());
        }
        self.pool(source)?.client(Pool::take)
    }

    fn shared(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        if *source == BuiltinProvider::schema().source {
            return Ok(self.builtin.clone());
        }
        self.pool(source)?.client(Pool::borrow)
    }

    fn warm(&self, source: &ProviderSource, count: usize) {
        let Some(pool) = self.pools.get(source) else { return };
        let queue = &mut pool.processes.lock().unconfigured;
        // A process that cannot be started fails again when it is needed, and is reported then.
        queue.extend((queue.len()..count.min(MOST_AHEAD)).map_while(|_| pool.launch().ok()));
    }

    fn stop(&self) {
        let mut links = Vec::new();
        for pool in self.pools.values() {
            links.extend(pool.processes.lock().taken.iter().filter_map(Weak::upgrade));
        }
        terrane_base::in_parallel(&links, |link| link.stop());
    }

    fn version(&self, source: &ProviderSource) -> Option<String> {
        match &self.pool(source).ok()?.plugin {
            Plugin::Package { version, .. } => Some(version.clone()),
            Plugin::DevOverride { .. } | Plugin::Reattach { .. } => None,
        }
    }
}

impl Pool {
    fn client(&self, pick: fn(&Self) -> Result<Arc<Link>, Diagnostic>) -> Result<Arc<dyn Provider>, Diagnostic> {
        let schema = self.schema()?;
        let link = pick(self)?;
        link.protocol()?;
        if !schema.capabilities.schema_call_optional {
            link.ensure_schema_call()?;
        }
        Ok(Arc::new(Client::new(link, schema)))
    }

    fn take(&self) -> Result<Arc<Link>, Diagnostic> {
        let mut processes = self.processes.lock();
        let link = processes.unconfigured.pop_front().map_or_else(|| self.launch(), Ok)?;
        processes.taken.push(Arc::downgrade(&link));
        Ok(link)
    }

    fn borrow(&self) -> Result<Arc<Link>, Diagnostic> {
        let mut processes = self.processes.lock();
        if let Some(link) =
            processes.taken.last().and_then(Weak::upgrade).or_else(|| processes.unconfigured.front().cloned())
        {
            return Ok(link);
        }
        let link = self.launch()?;
        processes.unconfigured.push_back(link.clone());
        Ok(link)
    }

    fn launch(&self) -> Result<Arc<Link>, Diagnostic> {
        let link = match &self.plugin {
            Plugin::Package { executable, .. } | Plugin::DevOverride { executable } => {
                Link::spawn(&self.source, executable, self.options.patience.clone())?
            }
            Plugin::Reattach { protocol, network, address } => {
                let address = match network.as_str() {
                    "unix" => Some(Address::Unix(address.into())),
                    "tcp" => Some(Address::Tcp(address.clone())),
                    _ => None,
                };
                let (protocol, address) = Protocol::from_number(*protocol).zip(address).ok_or_else(|| {
                    Diagnostic::error("provider-start", "Failed to attach to the provider")
                        .detail(format!(
                            "TF_REATTACH_PROVIDERS gives protocol {protocol} over {network:?} for {}.",
                            self.source.short()
                        ))
                        .help("terrane speaks protocols 5 and 6, over \"unix\" or \"tcp\".")
                })?;
                Link::attach(&self.source, protocol, address)
            }
        };
        Ok(Arc::new(link))
    }

    fn schema(&self) -> Result<Arc<ProviderSchema>, Diagnostic> {
        self.schema.get_or_init(|| self.load_schema().map(Arc::new)).clone()
    }

    fn load_schema(&self) -> Result<ProviderSchema, Diagnostic> {
        let entry = match (&self.options.schema_cache, &self.plugin) {
            (Some(dir), Plugin::Package { checksum, .. }) => Some(cache::entry_path(dir, checksum)),
            _ => None,
        };
        let cached = entry.as_deref().and_then(cache::load);
        if let Some(schema) = cached.and_then(|raw| schema::decode(&self.source, &raw).ok()) {
            return Ok(schema);
        }
        let raw = fetch_schema(&*self.borrow()?)?;
        let schema = schema::decode(&self.source, &raw)?;
        // The old SDK calls a required argument optional while an environment variable supplies it. Cached as
        // required, it would be demanded later although the variable is set.
        let may_vary = schema.provider.attributes().values().any(|attribute| attribute.required);
        if let Some(path) = entry.filter(|_| !may_vary)
            && let Err(error) = cache::store(&path, &raw)
        {
            tracing::warn!("cannot cache a schema in {}: {error}", path.display());
        }
        Ok(schema)
    }
}

fn fetch_schema(link: &Link) -> Result<RawSchema, Diagnostic> {
    let schema = link.call_for_schema()?;
    let identities = match link.call_raw("GetResourceIdentitySchemas", bytes::Bytes::new()) {
        Err(error) if error.code == super::link::UNIMPLEMENTED => bytes::Bytes::new(),
        reply => reply?,
    };
    Ok(RawSchema { protocol: link.protocol()? as u32, schema, identities })
}
