//! Addresses, in the peers' written form.
//!
//! | type | example |
//! | --- | --- |
//! | [`Resource`] | `aws_instance.web` |
//! | [`BlockAddr`] | `module.app.aws_instance.web`: a block of the configuration |
//! | [`ResourceAddr`] | `module.app["a"].aws_instance.web`: that block in one module instance |
//! | [`InstanceAddr`] | `module.app["a"].aws_instance.web[0]` |
//! | [`ObjectAddr`] | an instance's current object, or one of its deposed ones |
//!
//! Each sorts in the order that the peers list them, and is stored as its written form.

mod module;
mod parse;
mod pattern;
mod provider;
mod resource;
mod target;

pub use module::{InstanceKey, ModuleInstance, ModulePath, ModuleStep};
pub use parse::AddrError;
pub use pattern::{Pattern, Selector};
pub use provider::{OPENTOFU_REGISTRY, ProviderConfigAddr, ProviderSource, TERRAFORM_REGISTRY};
pub use resource::{BlockAddr, DeposedKey, InstanceAddr, ObjectAddr, Resource, ResourceAddr, ResourceMode};
pub use target::Target;

macro_rules! stored_as_text {
    ($($addr:ty),*) => {$(
        impl serde::Serialize for $addr {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $addr {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl std::fmt::Debug for $addr {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}

stored_as_text!(ModulePath, ModuleInstance, BlockAddr, ResourceAddr, InstanceAddr);
stored_as_text!(ProviderSource, ProviderConfigAddr, Target, Selector);
