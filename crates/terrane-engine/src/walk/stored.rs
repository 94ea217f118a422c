//! Between a stored object and the values that providers and expressions work with.

use std::sync::Arc;

use terrane_base::Diagnostic;
use terrane_base::addr::{BlockAddr, ModuleInstance, ResourceAddr};
use terrane_config::ResourceBlock;
use terrane_provider::{Provider, Stored, rules};
use terrane_state::{Object, RawJson};
use terrane_value::{Marks, Origins, PathError, Value, json};

use super::{Keys, Prior, Subject, Walk};
use crate::Activity;
use crate::graph::NodeId;

/// An object's attributes, as a provider takes them for an upgrade or a move.
pub(crate) fn stored_form(object: &Object) -> Stored<'_> {
    object.attributes.as_ref().map_or(Stored::Flatmap(&object.attributes_flat), |json| Stored::Json(json.as_str()))
}

impl Subject<'_, '_> {
    /// Has the provider bring a stored object to its current schema.
    pub fn upgrade(&self, provider: &dyn Provider, object: &Object) -> Option<Prior> {
        let value =
            self.local_reply(provider.upgrade_state(self.type_name(), object.schema_version, stored_form(object)))?;
        let identity = match &object.identity {
            Some(json) => self.local_reply(provider.upgrade_identity(
                self.type_name(),
                object.identity_schema_version,
                json.as_str(),
            ))?,
            None => None,
        };
        let value = self.with_stored_marks(&value, object);
        self.keep_secret(&value);
        Some(Prior { value, private: object.private.clone(), identity, tainted: object.tainted })
    }

    /// The value of a stored object, which needs a provider only if it was stored under another schema.
    pub fn stored_value(&self, object: &Object) -> Option<Value> {
        let current = object.attributes.as_ref().filter(|_| object.schema_version == self.resource.schema.version);
        let ty = self.schema().ty();
        let decode = |json: &RawJson| {
            json::decode(json.as_str(), ty)
                .or_else(|_| json::decode(&rules::drop_undeclared(ty, json.as_str()), ty))
                .ok()
        };
        match current.and_then(decode) {
            Some(value) => Some(self.with_stored_marks(&value, object)),
            // Data sources have no upgrades: one that no longer fits is as good as unread.
            None if !self.resource.addr.resource.is_managed() => None,
            None => {
                let shared =
                    self.walk.engine.providers.shared(&self.source()).map_err(|error| self.note(error)).ok()?;
                self.upgrade(&*shared, object).map(|prior| prior.value)
            }
        }
    }

    fn with_stored_marks(&self, value: &Value, object: &Object) -> Value {
        let paths: Vec<_> = object.sensitive_paths.iter().map(|path| (path.clone(), Marks::SENSITIVE)).collect();
        rules::mark_sensitive(self.schema(), &value.mark_paths(&paths))
    }

    /// Reads the object again. Its value is null if it is gone.
    pub fn refresh(&self, provider: &dyn Provider, prior: &Prior) -> Option<Prior> {
        let read = || {
            let read = self.answer(provider.read(self.type_name(), &prior.for_provider(), self.meta().as_ref()))?;
            self.refuse_unknowns(&read.value, "a refresh")?;
            let value = self.marked(&read.value, &prior.value);
            self.refuse_write_only(&value)?;
            Some(Prior { value, private: read.private, identity: read.identity, tainted: prior.tainted })
        };
        self.activity(Activity::Refresh, &prior.value, read, |read| &read.value)
    }

    /// Reads a data source, whose arguments must be wholly known.
    pub fn read_data(&self, provider: &dyn Provider, config: &Value) -> Option<Value> {
        let plain = config.unmarked_deep();
        self.validate(provider, &plain)?;
        let read = || {
            let value = self.answer(provider.read_data(self.type_name(), &plain, self.meta().as_ref()))?;
            if value.is_null() {
                return self.fail(
                    self.provider_fault("Provider produced null object", "answered a read with nothing.".into()),
                );
            }
            self.refuse_unknowns(&value, "a read")?;
            Some(self.marked(&value, config))
        };
        self.activity(Activity::Read, &self.schema().null_value(), read, |value| value)
    }

    pub fn refuse_unknowns(&self, value: &Value, call: &str) -> Option<()> {
        let Some(path) =
            value.has_unknown().then(|| rules::unknown_paths(value)).and_then(|paths| paths.into_iter().next())
        else {
            return Some(());
        };
        self.provider_failed.set(true);
        self.fail(
            self.provider_fault("Provider produced invalid object", format!("left `{path}` unknown after {call}.")),
        )
    }

    pub fn refuse_write_only(&self, value: &Value) -> Option<()> {
        let Some(path) = rules::write_only_paths(self.schema(), value).into_iter().next() else { return Some(()) };
        self.fail(self.provider_fault(
            "Provider produced invalid object",
            format!("returned a value for `{path}`, which is write-only."),
        ))
    }

    /// The object as the state holds it.
    pub fn to_stored(
        &self,
        prior: &Prior,
        dependencies: Arc<[BlockAddr]>,
        create_before_destroy: bool,
    ) -> Option<Object> {
        let schema = &self.resource.schema;
        let encode = |value: &Value, ty| {
            RawJson::encode(value, ty).map_err(|PathError { message: fault, .. }| {
                let error = Diagnostic::error("unstorable-object", "Failed to encode object for the state");
                self.note(
                    error
                        .detail(format!("{} cannot be stored: {fault}.", self.addr))
                        .help("Change the value to one that JSON can hold."),
                );
            })
        };
        let (value, marks) = prior.value.unmark_deep();
        let identity = prior.identity.as_ref().zip(schema.identity.as_ref());
        Some(Object {
            tainted: prior.tainted,
            sensitive_paths: marks.into_iter().map(|(path, _)| path).collect(),
            private: prior.private.clone(),
            identity: identity.and_then(|(value, schema)| encode(value, schema.block.ty()).ok()),
            identity_schema_version: schema.identity.as_ref().map_or(0, |schema| schema.version),
            dependencies,
            create_before_destroy,
            ..Object::new(schema.version, encode(&value, schema.block.ty()).ok()?)
        })
    }
}

impl Walk<'_> {
    /// The keys of a block's stored instances, in the place of keys that are not known.
    pub fn stored_keys(&self, module: &ModuleInstance, block: &ResourceBlock, origins: Origins) -> Keys {
        let stored =
            self.settings.state.resource(&ResourceAddr { module: module.clone(), resource: block.addr.clone() });
        Keys::stored(&block.repetition, stored.into_iter().flat_map(|stored| stored.instances.keys()), origins)
    }

    pub fn note_borrowed_keys(&self, node: NodeId) {
        self.borrowed_keys.lock().insert(node);
    }

    /// Whether the block's keys are all that it will have: none of them, or of those upstream, came from the state.
    pub fn has_final_keys(&self, node: NodeId) -> bool {
        let feeding = self.graph.with_ancestors([node]);
        !self.borrowed_keys.lock().iter().any(|&borrower| feeding[borrower])
    }
}
