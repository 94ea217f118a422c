//! Module archives in S3 and GCS, fetched with the clients of the state backends.

use terrane_base::Diagnostic;
use terrane_install::StoredObject;

#[cfg(feature = "stores")]
pub fn fetch(object: &StoredObject) -> Result<Option<Vec<u8>>, Diagnostic> {
    match object {
        StoredObject::S3 { bucket, key, region, endpoint, version, profile } => {
            let (version, endpoint, profile) = (version.as_deref(), endpoint.as_deref(), profile.as_deref());
            terrane_remote::aws::fetch_object(bucket, key, version, Some(region), endpoint, profile)
        }
        StoredObject::Gcs { bucket, name, generation } => {
            terrane_remote::google::fetch_object(bucket, name, generation.as_deref())
        }
    }
}

#[cfg(not(feature = "stores"))]
pub fn fetch(_: &StoredObject) -> Result<Option<Vec<u8>>, Diagnostic> {
    Err(Diagnostic::error(terrane_base::Code::BuiltOffline, "This build cannot download")
        .detail("This terrane was built without the `remote` feature, so it has no S3 or GCS client.")
        .help("Use a build with the default features."))
}
