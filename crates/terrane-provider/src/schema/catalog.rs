//! A provider's whole schema. Large providers have thousands of types, so each is decoded when first asked for.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use terrane_base::addr::{ProviderSource, ResourceMode};
use terrane_base::{Code, Diagnostic, Name};

use super::{Block, Capabilities, Function, ResourceSchema};

pub struct ProviderSchema {
    pub source: ProviderSource,
    /// The schema of the `provider` block.
    pub provider: Block,
    pub provider_meta: Option<Block>,
    pub functions: BTreeMap<Name, Function>,
    pub capabilities: Capabilities,
    pub(crate) managed: Catalog,
    pub(crate) data: Catalog,
    pub(crate) ephemeral: Catalog,
    /// List resources and actions cannot be used, but `providers schema` reports them.
    pub(crate) lists: Catalog,
    pub(crate) actions: Catalog,
}

impl ProviderSchema {
    pub fn new(source: ProviderSource, provider: Block) -> Self {
        Self {
            source,
            provider,
            provider_meta: None,
            functions: BTreeMap::new(),
            capabilities: Capabilities::default(),
            managed: Catalog::default(),
            data: Catalog::default(),
            ephemeral: Catalog::default(),
            lists: Catalog::default(),
            actions: Catalog::default(),
        }
    }

    #[must_use]
    pub fn with(mut self, mode: ResourceMode, type_name: &str, schema: ResourceSchema) -> Self {
        let catalog = match mode {
            ResourceMode::Managed => &mut self.managed,
            ResourceMode::Data => &mut self.data,
            ResourceMode::Ephemeral => &mut self.ephemeral,
        };
        catalog.insert(type_name.into(), move || Ok(schema.clone()));
        self
    }

    /// The schema of a type. The error is ready for the user but for its span.
    pub fn resource(&self, mode: ResourceMode, type_name: &str) -> Result<&Arc<ResourceSchema>, Diagnostic> {
        let found = self.catalog(mode).get(type_name).ok_or_else(|| self.missing(mode, type_name))?;
        found.map_err(|cause| invalid_schema(&self.source, &format!("{type_name}: {cause}")))
    }

    pub fn has(&self, mode: ResourceMode, type_name: &str) -> bool {
        self.catalog(mode).0.contains_key(type_name)
    }

    /// The types of a mode, in order.
    pub fn type_names(&self, mode: ResourceMode) -> impl Iterator<Item = &Name> {
        self.catalog(mode).names()
    }

    fn catalog(&self, mode: ResourceMode) -> &Catalog {
        match mode {
            ResourceMode::Managed => &self.managed,
            ResourceMode::Data => &self.data,
            ResourceMode::Ephemeral => &self.ephemeral,
        }
    }

    pub(crate) fn missing(&self, mode: ResourceMode, type_name: &str) -> Diagnostic {
        const MODES: [ResourceMode; 3] = [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral];
        let words = |mode| match mode {
            ResourceMode::Managed => ("resource type", "resource"),
            ResourceMode::Data => ("data source", "data"),
            ResourceMode::Ephemeral => ("ephemeral resource", "ephemeral"),
        };
        let (noun, _) = words(mode);
        let error = Diagnostic::error(Code::UnknownResourceType, format!("Invalid {noun}"))
            .detail(format!("The provider {} has no {noun} {type_name:?}.", self.source.short()));
        if let Some((noun, keyword)) = MODES.into_iter().find(|other| self.has(*other, type_name)).map(words) {
            return error.help(format!("That is the name of its {noun}, which is declared with a `{keyword}` block."));
        }
        let error = error.suggest(type_name, self.type_names(mode));
        if error.help.is_empty() {
            return error.help("Check the name against the documentation of the provider's installed version.");
        }
        error
    }
}

pub(crate) fn invalid_schema(source: &ProviderSource, cause: &str) -> Diagnostic {
    Diagnostic::error(Code::ProviderSchema, "Failed to load plugin schemas")
        .detail(format!("The schema of the provider {} cannot be read: {cause}.", source.short()))
        .help("This is a fault in the provider. Report it to its maintainers, or select another version.")
}

/// The resource types of one mode.
#[derive(Default)]
pub(crate) struct Catalog(BTreeMap<Name, Entry>);

struct Entry {
    decode: Box<dyn Fn() -> Result<ResourceSchema, String> + Send + Sync>,
    decoded: OnceLock<Result<Arc<ResourceSchema>, String>>,
}

impl Catalog {
    pub(crate) fn insert(
        &mut self,
        name: Name,
        decode: impl Fn() -> Result<ResourceSchema, String> + Send + Sync + 'static,
    ) {
        self.0.insert(name, Entry { decode: Box::new(decode), decoded: OnceLock::new() });
    }

    pub(crate) fn get(&self, name: &str) -> Option<Result<&Arc<ResourceSchema>, &String>> {
        let entry = self.0.get(name)?;
        Some(entry.decoded.get_or_init(|| (entry.decode)().map(Arc::new)).as_ref())
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }
}
