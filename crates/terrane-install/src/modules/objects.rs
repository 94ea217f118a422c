//! Archives in S3 and Google Cloud Storage, whose clients the caller supplies.

use std::path::Path;

use percent_encoding::percent_decode_str;
use terrane_base::Diagnostic;

use super::not_fetched;
use super::source::{Package, invalid};
use crate::dirs::failed;

/// Reads one object with the credentials that the environment gives; nothing if it does not exist.
pub type FetchObject = fn(&StoredObject) -> Result<Option<Vec<u8>>, Diagnostic>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoredObject {
    S3 {
        bucket: String,
        key: String,
        region: String,
        /// For a store other than Amazon's.
        endpoint: Option<String>,
        version: Option<String>,
        profile: Option<String>,
    },
    Gcs {
        bucket: String,
        name: String,
        generation: Option<String>,
    },
}

pub(super) fn download(fetch: FetchObject, package: &Package, file: &Path) -> Result<(), Diagnostic> {
    let object = if package.getter() == "s3" { s3_object(package)? } else { gcs_object(package)? };
    let bytes = fetch(&object)?.ok_or_else(|| {
        not_fetched(format!("{} does not exist.", package.shown())).help("Check the bucket and the object's name.")
    })?;
    std::fs::write(file, bytes).map_err(failed("write", file))
}

fn gcs_object(package: &Package) -> Result<StoredObject, Diagnostic> {
    let path = package.host_and_path().1;
    let (path, generation) =
        path.split_once('#').map_or((path, None), |(path, number)| (path, Some(number.to_owned())));
    match percent_decode_str(path).decode_utf8_lossy().splitn(4, '/').collect::<Vec<_>>()[..] {
        ["storage", _, bucket, name] => {
            Ok(StoredObject::Gcs { bucket: bucket.to_owned(), name: name.to_owned(), generation })
        }
        _ => Err(invalid("A GCS source is written gcs::https://www.googleapis.com/storage/v1/BUCKET/OBJECT.")),
    }
}

fn s3_object(package: &Package) -> Result<StoredObject, Diagnostic> {
    if package.parameter("aws_access_key_secret").is_some() {
        return Err(invalid("terrane does not take AWS keys from a source address, which is stored in plain text.")
            .help("Put them in the environment, or name a profile with ?aws_profile=NAME."));
    }
    let (host, path) = package.host_and_path();
    let path = percent_decode_str(path).decode_utf8_lossy();
    let amazon = host.strip_suffix(".amazonaws.com").map(|labels| labels.split('.').collect::<Vec<_>>());
    let (in_host, region) = match amazon.as_deref() {
        None => (None, None),
        Some(["s3", region]) if !region.starts_with("s3") => (None, Some(*region)),
        Some([service]) => (None, service.strip_prefix("s3-")),
        Some([bucket @ .., "s3", region]) if !region.starts_with("s3") => (Some(bucket.join(".")), Some(*region)),
        Some([bucket @ .., service]) => (Some(bucket.join(".")), service.strip_prefix("s3-")),
        Some([]) => (None, None),
    };
    let (bucket, key) = match &in_host {
        Some(bucket) => (bucket.as_str(), &*path),
        None => path.split_once('/').ok_or_else(|| invalid("An S3 source is written s3::https://HOST/BUCKET/KEY."))?,
    };
    Ok(StoredObject::S3 {
        bucket: bucket.to_owned(),
        key: key.to_owned(),
        region: region
            .map(str::to_owned)
            .or_else(|| package.parameter("region"))
            .unwrap_or_else(|| "us-east-1".to_owned()),
        endpoint: if amazon.is_some() { None } else { Some(format!("{}://{host}", package.scheme())) },
        version: package.parameter("version"),
        profile: package.parameter("aws_profile"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_style_of_s3_address_gives_its_bucket_and_region() {
        for (url, region, endpoint) in [
            ("https://s3.amazonaws.com/b.c/k/a%20b.zip", "us-east-1", None),
            ("https://s3-eu-west-1.amazonaws.com/b.c/k/a%20b.zip", "eu-west-1", None),
            ("https://s3.eu-west-1.amazonaws.com/b.c/k/a%20b.zip", "eu-west-1", None),
            ("https://b.c.s3.eu-west-1.amazonaws.com/k/a%20b.zip", "eu-west-1", None),
            ("https://b.c.s3.amazonaws.com/k/a%20b.zip", "us-east-1", None),
            ("http://127.0.0.1:9/b.c/k/a%20b.zip?region=x", "x", Some("http://127.0.0.1:9")),
        ] {
            let object = s3_object(&Package::parse(&format!("s3::{url}")).unwrap().0).unwrap();
            let (bucket, key, region, endpoint) =
                ("b.c".into(), "k/a b.zip".into(), region.into(), endpoint.map(Into::into));
            assert_eq!(
                object,
                StoredObject::S3 { bucket, key, region, endpoint, version: None, profile: None },
                "{url}"
            );
        }
    }
}
