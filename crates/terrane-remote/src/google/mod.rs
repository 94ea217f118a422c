//! The `gcs` backend: `PREFIX/WORKSPACE.tfstate`, locked by `PREFIX/WORKSPACE.tflock`.

mod credentials;
mod storage;

use std::sync::Arc;

use storage::Storage;
use terrane_backend::Argument::{Text, TextList};
use terrane_backend::{Backend, BackendKind, Entry, Settings, Store};

use crate::Result;
use crate::bucket::Bucket;
use crate::bucket_store::BucketStore;
use crate::lock_cells::LockFile;

pub const KIND: BackendKind = BackendKind {
    name: "gcs",
    arguments: &[
        ("bucket", Text),
        ("prefix", Text),
        ("credentials", Text),
        ("access_token", Text),
        ("impersonate_service_account", Text),
        ("impersonate_service_account_delegates", TextList),
        ("encryption_key", Text),
        ("kms_encryption_key", Text),
        ("storage_custom_endpoint", Text),
        ("universe_domain", Text),
    ],
    build: |settings| Ok(build(settings)?),
};

struct Gcs {
    bucket: Arc<Storage>,
    /// Empty, or with a final slash.
    prefix: String,
}

fn build(settings: &Settings) -> Result<Box<dyn Backend>> {
    let prefix = settings.text("prefix").unwrap_or_default().split('/').filter(|part| !matches!(*part, "" | "."));
    Ok(Box::new(Gcs {
        bucket: Arc::new(Storage::new(settings)?),
        prefix: prefix.map(|part| format!("{part}/")).collect(),
    }))
}

impl Backend for Gcs {
    fn workspaces(&self) -> Result<Vec<String>> {
        let name = |entry: Entry| Some(entry.name.strip_prefix(&self.prefix)?.strip_suffix(".tfstate")?.to_owned());
        Ok(self.bucket.list(&self.prefix)?.into_iter().filter_map(name).collect())
    }

    fn store(&self, workspace: &str) -> Result<Arc<dyn Store>> {
        let [key, lock_key] = ["tfstate", "tflock"].map(|suffix| format!("{}{workspace}.{suffix}", self.prefix));
        let lock = Box::new(LockFile { bucket: self.bucket.clone(), key: lock_key });
        Ok(Arc::new(BucketStore::new(self.bucket.clone(), key, vec![lock])))
    }
}

/// One object, fetched with the ambient credentials, as a module's source is.
pub fn fetch_object(bucket: &str, key: &str, generation: Option<&str>) -> terrane_backend::Result<Option<Vec<u8>>> {
    let mut settings = Settings::default();
    settings.set(KIND.arguments, "bucket", &bucket.into())?;
    Ok(Storage::new(&settings)?.get(key, generation)?.map(|blob| blob.bytes))
}
