//! The S3 requests that a state needs.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use terrane_backend::StoreError;
use terrane_backend::{Entry, Settings};
use terrane_net::Attempt;

use super::account::Account;
use super::conditions::{Conditions, Seen, Target, Version, tag_in};
use crate::bucket::{Blob, Bucket, Condition, Purpose};
use crate::client::{MOST_PAGES, Request, Response, endless_listing, escape, escape_path, form, md5_base64};
use crate::{Result, xml};

const OPERATION: &str = "x-amz-meta-terrane-operation";
const MOST_KEYS_IN_A_DELETE: usize = 1000;

pub struct S3 {
    account: Arc<Account>,
    name: String,
    /// Without a final slash.
    url: String,
    /// A key of the customer's goes with reads as well as writes.
    read_headers: Vec<(&'static str, String)>,
    write_headers: Vec<(&'static str, String)>,
    conditions: Conditions,
}

struct Object<'a> {
    bucket: &'a S3,
    key: &'a str,
}

impl Target for Object<'_> {
    fn send(&self, request: &Request<'_>) -> Result<Response> {
        self.bucket.send(request)
    }

    fn look(&self) -> Result<Seen> {
        let request = self.bucket.request("HEAD", self.key).headers(self.bucket.read_headers.clone());
        Ok(Seen::in_reply(&self.send(&request)?))
    }

    fn content(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.bucket.get(self.key, None)?.map(|blob| blob.bytes))
    }
}

impl S3 {
    pub fn new(account: Arc<Account>) -> Result<Self> {
        let settings = &account.settings;
        let name = settings.required("bucket", &[])?;
        let path_style = settings.flag("use_path_style") || settings.flag("force_path_style");
        let url = bucket_url(&account.endpoint("s3"), &name, path_style);
        let (mut read_headers, mut write_headers) = (Vec::new(), Vec::new());
        match (settings.text("kms_key_id"), settings.text_or_env("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"])) {
            (Some(_), Some(_)) => {
                return Err(Settings::invalid("kms_key_id", "cannot be used with a customer key").into());
            }
            _ if !settings.flag("encrypt") => {}
            (Some(id), None) => write_headers.extend([
                ("x-amz-server-side-encryption", "aws:kms".into()),
                ("x-amz-server-side-encryption-aws-kms-key-id", id.into()),
            ]),
            (None, Some(key)) => {
                let bytes = BASE64_STANDARD.decode(&key).ok().filter(|bytes| bytes.len() == 32);
                let bytes = bytes.ok_or_else(|| Settings::invalid("sse_customer_key", "must be 32 bytes in base64"))?;
                read_headers.extend([
                    ("x-amz-server-side-encryption-customer-algorithm", "AES256".into()),
                    ("x-amz-server-side-encryption-customer-key", key),
                    ("x-amz-server-side-encryption-customer-key-md5", md5_base64(&bytes)),
                ]);
            }
            (None, None) => write_headers.push(("x-amz-server-side-encryption", "AES256".into())),
        }
        write_headers.extend(settings.text("acl").map(|acl| ("x-amz-acl", acl.to_owned())));
        write_headers.extend(read_headers.clone());
        let conditions = Conditions::new(url.split('/').nth(2).is_some_and(|host| host.ends_with(".amazonaws.com")));
        Ok(Self { account, name, url, read_headers, write_headers, conditions })
    }

    fn request<'a>(&self, method: &'a str, key: &str) -> Request<'a> {
        Request::new(method, format!("{}/{}", self.url, escape_path(key)))
    }

    /// Also tries again when S3 asks for that with a status which is otherwise final.
    fn send(&self, request: &Request<'_>) -> Result<Response> {
        self.account.client.retry.run(|| {
            let response = self.account.send("s3", request)?;
            let again = matches!(response.status, 400 | 409)
                && matches!(
                    &*xml::error(&response.body).code,
                    "RequestTimeout" | "ConditionalRequestConflict" | "OperationAborted"
                );
            Ok(if again { Attempt::Passing { outcome: response, retry_after: None } } else { Attempt::Final(response) })
        })
    }

    fn refusal(&self, response: &Response, verb: &str, key: &str) -> StoreError {
        let xml::ErrorReply { code, message } = xml::error(&response.body);
        let error = response.refusal(&format!("{verb} {}", self.place(key)), &message);
        match response.header("x-amz-bucket-region").filter(|region| *region != self.account.region) {
            Some(region) => error.help(format!("The bucket is in {region}: set `region` to that.")),
            None if code == "NoSuchBucket" => {
                error.help(format!("Create the bucket {:?} first, or correct its name.", self.name))
            }
            None if response.status == 501 => {
                error.help("A lock file needs a store that supports `If-None-Match` on writes.")
            }
            None => error,
        }
    }

    /// Follows a listing through its pages. `markers` pairs each element that points on with the parameter that takes
    /// it.
    fn pages(
        &self,
        first: &Request<'_>,
        prefix: &str,
        markers: &[(&str, &str)],
        mut take: impl FnMut(roxmltree::Node<'_, '_>),
    ) -> Result<()> {
        let mut request = first.clone();
        for _ in 0..MOST_PAGES {
            let response = self.send(&request)?;
            // A store that keeps no versions, such as R2, does not know the request for them.
            if response.status == 501 && first.url.contains("?versions") {
                return Ok(());
            }
            if !response.is_success() {
                return Err(self.refusal(&response, "Listing", prefix));
            }
            let page = xml::parse(&response.body)?;
            take(page.root());
            let with_marker = |request: Request<'static>, (element, name): &(&str, &str)| {
                request.query::<&str>(name, xml::text(page.root(), element))
            };
            let next = markers.iter().fold(Request::new("GET", &first.url), with_marker);
            if xml::text(page.root(), "IsTruncated") != Some("true") || next.url == request.url {
                return Ok(());
            }
            request = next;
        }
        Err(endless_listing(&self.place(prefix)).into())
    }
}

fn is_missing(response: &Response) -> bool {
    response.status == 404 && xml::error(&response.body).code != "NoSuchBucket"
}

fn entry(node: roxmltree::Node<'_, '_>, name: &str) -> Option<Entry> {
    Some(Entry {
        name: xml::text(node, name)?.to_owned(),
        modified: xml::text(node, "LastModified").and_then(|time| time.parse().ok()),
    })
}

impl Bucket for S3 {
    fn place(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    fn get(&self, key: &str, version: Option<&str>) -> Result<Option<Blob>> {
        let response = self
            .send(&self.request("GET", key).query::<&str>("versionId", version).headers(self.read_headers.clone()))?;
        if !response.is_success() {
            return if is_missing(&response) { Ok(None) } else { Err(self.refusal(&response, "Reading", key)) };
        }
        let (version, operation) =
            (Version::spell(&tag_in(&response), &response.body), response.header(OPERATION).map(str::to_owned));
        Ok(Some(Blob { bytes: response.body, version, operation }))
    }

    fn put(&self, key: &str, bytes: &[u8], condition: Condition<'_>, purpose: Purpose<'_>) -> Result<Option<String>> {
        let mut request =
            self.request("PUT", key).body("application/json", bytes).checksummed().headers(self.write_headers.clone());
        let tags = self.account.settings.map(if purpose == Purpose::Lock { "lock_tags" } else { "state_tags" });
        if !tags.is_empty() {
            request = request.header("x-amz-tagging", form(tags));
        }
        if let Purpose::State { operation } = purpose {
            request = request.header(OPERATION, operation);
        }
        let object = Object { bucket: self, key };
        let response = match condition {
            Condition::Always => Some(self.send(&request)?),
            Condition::Version(version) => self.conditions.if_version(&object, &request, &Version::parse(version))?,
            Condition::Absent => self.conditions.if_absent(&object, &request, purpose == Purpose::Lock)?,
        };
        let Some(response) = response else { return Ok(None) };
        if is_missing(&response) && matches!(condition, Condition::Version(_)) {
            return Ok(None);
        }
        if !response.is_success() {
            return Err(self.refusal(&response, "Writing", key));
        }
        // Not every store answers a write with the ETag.
        if response.header("etag").is_none()
            && purpose != Purpose::SideFile
            && let Seen::Tag(tag) = object.look()?
        {
            return Ok(Some(Version::spell(&tag, bytes)));
        }
        Ok(Some(Version::spell(&tag_in(&response), bytes)))
    }

    fn delete(&self, key: &str, version: Option<&str>) -> Result<bool> {
        let request = self.request("DELETE", key);
        let response = match version {
            Some(version) => {
                self.conditions.if_version(&Object { bucket: self, key }, &request, &Version::parse(version))?
            }
            None => Some(self.send(&request)?),
        };
        match response {
            None => Ok(false),
            Some(response) if response.is_success() || is_missing(&response) => Ok(true),
            Some(response) => Err(self.refusal(&response, "Deleting", key)),
        }
    }

    fn delete_all(&self, keys: &[String]) -> Result<()> {
        for keys in keys.chunks(MOST_KEYS_IN_A_DELETE) {
            let objects: String =
                keys.iter().map(|key| format!("<Object><Key>{}</Key></Object>", xml::escape(key))).collect();
            let body = format!(
                r#"<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Quiet>true</Quiet>{objects}</Delete>"#
            );
            let response = self.send(
                &self.request("POST", "").query("delete", "").body("application/xml", body.as_bytes()).checksummed(),
            )?;
            // A reply of 200 may still list keys that failed. Deleting them one by one gives the reason, and serves
            // stores that lack this request.
            if !response.is_success() || !xml::error(&response.body).code.is_empty() {
                keys.iter().try_for_each(|key| self.delete(key, None).map(drop))?;
            }
        }
        Ok(())
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let request = self.request("GET", "").query("list-type", "2").query("prefix", prefix);
        self.pages(&request, prefix, &[("NextContinuationToken", "continuation-token")], |page| {
            entries.extend(xml::all(page, "Contents").filter_map(|node| entry(node, "Key")));
        })?;
        Ok(entries)
    }

    fn versions(&self, key: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        // The delimiter folds the many versions of `KEY.tflock` and `KEY.terrane/` into one line of the listing.
        let request = self.request("GET", "").query("versions", "").query("prefix", key).query("delimiter", ".t");
        self.pages(
            &request,
            key,
            &[("NextKeyMarker", "key-marker"), ("NextVersionIdMarker", "version-id-marker")],
            |page| {
                let own = xml::all(page, "Version").filter(|node| xml::text(*node, "Key") == Some(key));
                entries.extend(own.filter_map(|node| entry(node, "VersionId")));
            },
        )?;
        Ok(entries)
    }
}

/// The bucket goes in the host name where that is possible, as the SDKs have it.
fn bucket_url(endpoint: &str, bucket: &str, path_style: bool) -> String {
    let (scheme, rest) = endpoint.split_once("://").unwrap_or(("https", endpoint));
    let host = rest.split([':', '/']).next().unwrap_or_default();
    let numeric = host.starts_with('[') || host.parse::<std::net::Ipv4Addr>().is_ok();
    let is_label =
        bucket.len() >= 3 && bucket.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if path_style || numeric || !is_label {
        format!("{endpoint}/{}", escape(bucket))
    } else {
        format!("{scheme}://{bucket}.{rest}")
    }
}

#[cfg(test)]
mod tests {
    use super::bucket_url;

    #[test]
    fn a_bucket_goes_in_the_host_only_where_it_can() {
        assert_eq!(bucket_url("https://s3.example.com", "states", false), "https://states.s3.example.com");
        assert_eq!(bucket_url("https://s3.example.com", "my.states", false), "https://s3.example.com/my.states");
        assert_eq!(bucket_url("http://127.0.0.1:9000", "states", false), "http://127.0.0.1:9000/states");
        assert_eq!(bucket_url("https://s3.example.com", "a/b?c", false), "https://s3.example.com/a%2Fb%3Fc");
    }
}
