//! Module packages in OCI registries: an image manifest with one zip layer.

use std::path::Path;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use terrane_base::Diagnostic;

use super::Remote;
use super::credentials::bearer;
use super::discovery::parse_url;
use super::http::{Reply, Request};
use crate::Progress;
use crate::modules::source::{Package, invalid};
use crate::providers::checksum::sha256_of;
use crate::settings::Secret;

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const ARTIFACT_TYPE: &str = "application/vnd.opentofu.modulepkg";
const LAYER_TYPE: &str = "archive/zip";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    artifact_type: Option<String>,
    #[serde(default)]
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

impl Remote<'_> {
    /// Downloads the package's zip archive, checked against the digests that lead to it.
    pub(crate) fn oci_module(&self, package: &Package, file: &Path, progress: &dyn Progress) -> Result<(), Diagnostic> {
        let (host, repository) = package.host_and_path();
        let reference = match (package.parameter("tag"), package.parameter("digest")) {
            (None, Some(digest)) if is_digest(&digest) => digest,
            (Some(tag), None) if tag.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) => tag,
            (None, None) => "latest".to_owned(),
            _ => return Err(invalid("An OCI source takes either ?tag=NAME or ?digest=sha256:HEX.")),
        };
        let url = |kind: &str, name: &str| parse_url(&format!("https://{host}/v2/{repository}/{kind}/{name}"));
        let mut request = Request { url: url("manifests", &reference)?, authorization: None, accept: MANIFEST_TYPE };
        let mut reply = self.client.get(&request)?;
        if reply.status.as_u16() == 401 && reply.url.origin() == request.url.origin() {
            request.authorization = self.answer_challenge(&reply, host, repository)?;
            reply = self.client.get(&request)?;
        }
        let reply = reply.successful()?;
        if is_digest(&reference) && reference != format!("sha256:{}", hex::encode(Sha256::digest(&reply.body))) {
            return Err(reply.invalid("the manifest does not have the digest that was asked for"));
        }
        let manifest: Manifest = reply.json()?;
        let layers: Vec<_> =
            manifest.layers.iter().filter(|it| it.media_type == LAYER_TYPE && is_digest(&it.digest)).collect();
        let (Some(ARTIFACT_TYPE), [layer]) = (manifest.artifact_type.as_deref(), &layers[..]) else {
            return Err(
                reply.invalid(format_args!("it is not an {ARTIFACT_TYPE} artifact with one {LAYER_TYPE} layer"))
            );
        };
        let request = Request::new(url("blobs", &layer.digest)?, request.authorization);
        self.client.download(&request, file, &package.shown(), progress)?;
        match layer.digest == format!("sha256:{}", sha256_of(file)?) {
            true => Ok(()),
            false => Err(reply.invalid("the archive does not have the digest that the manifest gives")),
        }
    }

    /// The login itself, or a token that the registry's own token service gives for it.
    fn answer_challenge(&self, reply: &Reply, host: &str, repository: &str) -> Result<Option<Secret>, Diagnostic> {
        let login = self.credentials.oci_login(host, repository)?;
        let challenge = reply.header("www-authenticate").unwrap_or_default();
        let parameter = |name: &str| challenge.split_once(&format!("{name}=\""))?.1.split('"').next();
        let wants_token = challenge.to_lowercase().starts_with("bearer");
        let has_token = login.as_ref().is_some_and(|login| login.0.starts_with("Bearer"));
        if has_token || !wants_token {
            return Ok(login);
        }
        let Some(realm) = parameter("realm") else { return Ok(login) };
        let mut url = reply.resolve(realm)?;
        if url.scheme() != "https" {
            return Err(reply.invalid("its token service does not use HTTPS"));
        }
        url.query_pairs_mut()
            .extend_pairs(parameter("service").map(|service| ("service", service)))
            .append_pair("scope", &format!("repository:{repository}:pull"));
        let grant: Grant = self.client.get(&Request::new(url, login))?.successful()?.json()?;
        Ok(grant.token.or(grant.access_token).map(|token| bearer(&token)))
    }
}

fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
