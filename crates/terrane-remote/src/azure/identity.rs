//! Which Azure cloud and storage endpoint to use, and the credentials for it.

use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;
use terrane_backend::Settings;

use crate::Result;
use crate::client::{Client, FORM, Request, escape, form, read_text};
use crate::token::{Cached, Expiring, fetch_json, field, no_credentials, oauth_token};

#[derive(Clone)]
pub enum Access {
    Key(Vec<u8>),
    /// A shared access signature: a query string.
    Signature(String),
    Token(String),
}

#[derive(Clone)]
struct Cloud {
    storage_suffix: String,
    /// Both without a final slash.
    login: String,
    management: String,
}

pub struct Identity {
    pub account: String,
    settings: Settings,
    client: Client,
    cloud: Cached<Cloud>,
    endpoint: Cached<String>,
    access: Cached<Access>,
}

const STORAGE_RESOURCE: &str = "https://storage.azure.com";
const MANAGEMENT_VERSION: &str = "2023-01-01";

impl Identity {
    pub fn new(settings: &Settings, client: Client) -> Result<Self> {
        let account = settings.required("storage_account_name", &[])?;
        if !account.chars().all(|c| c.is_ascii_alphanumeric()) {
            return Err(Settings::invalid("storage_account_name", "must hold only letters and digits").into());
        }
        Ok(Self {
            account,
            settings: settings.clone(),
            client,
            cloud: Cached::default(),
            endpoint: Cached::default(),
            access: Cached::default(),
        })
    }

    /// An argument, or else its `ARM_` variable, or else one of `others`.
    fn text(&self, name: &str, others: &[&str]) -> Option<String> {
        self.settings.text_or_env(name, &[&[&*format!("ARM_{}", name.to_uppercase())], others].concat())
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.settings.flag_or_env(name, &[&format!("ARM_{}", name.to_uppercase())])
    }

    /// An argument that may also come from the file that `NAME_file_path` names.
    fn text_or_file(&self, name: &str) -> Result<Option<String>> {
        let from_file = || self.text(&format!("{name}_file_path"), &[]).map(|path| read_text(&path));
        self.text(name, &[]).map(Ok).or_else(from_file).transpose()
    }

    pub fn blob_endpoint(&self) -> Result<String> {
        self.endpoint.get(|| {
            let endpoint = match self.settings.flag_or_env("lookup_blob_endpoint", &["ARM_USE_DNS_ZONE_ENDPOINT"]) {
                Some(true) => field(&self.manage("GET", "")?["properties"]["primaryEndpoints"], "blob")?
                    .trim_end_matches('/')
                    .to_owned(),
                _ => format!("https://{}.blob.{}", self.account, self.cloud()?.storage_suffix),
            };
            Ok((endpoint, None))
        })
    }

    pub fn access(&self) -> Result<Access> {
        self.access.get(|| {
            let key = |text: &str| {
                BASE64_STANDARD
                    .decode(text)
                    .map(Access::Key)
                    .map_err(|_| Settings::invalid("access_key", "must be base64"))
            };
            if let Some(text) = self.text("access_key", &[]) {
                return Ok((key(&text)?, None));
            }
            if let Some(signature) = self.text("sas_token", &[]) {
                return Ok((Access::Signature(signature.trim_start_matches('?').to_owned()), None));
            }
            if self.settings.flag_or_env("use_azuread_auth", &["ARM_USE_AZUREAD"]) == Some(true) {
                return self.token(STORAGE_RESOURCE).map(|(token, expiry)| (Access::Token(token), expiry));
            }
            Ok((key(field(&self.manage("POST", "/listKeys")?["keys"][0], "value")?)?, None))
        })
    }

    fn cloud(&self) -> Result<Cloud> {
        self.cloud.get(|| {
            let metadata;
            let (storage_suffix, login, management) = match self.text("metadata_host", &["ARM_METADATA_HOSTNAME"]) {
                Some(host) => {
                    let request = Request::new("GET", format!("https://{host}/metadata/endpoints"))
                        .query("api-version", "2022-09-01");
                    metadata = fetch_json(&self.client, &request)?;
                    let login = field(&metadata["authentication"], "loginEndpoint")?;
                    (field(&metadata["suffixes"], "storage")?, login, field(&metadata, "resourceManager")?)
                }
                None => match self.text("environment", &[]).unwrap_or_default().to_lowercase().as_str() {
                    "" | "public" | "global" => {
                        ("core.windows.net", "https://login.microsoftonline.com", "https://management.azure.com")
                    }
                    "usgovernment" | "usgovernmentl4" | "dod" | "usgovernmentl5" => (
                        "core.usgovcloudapi.net",
                        "https://login.microsoftonline.us",
                        "https://management.usgovcloudapi.net",
                    ),
                    "china" => (
                        "core.chinacloudapi.cn",
                        "https://login.chinacloudapi.cn",
                        "https://management.chinacloudapi.cn",
                    ),
                    _ => {
                        return Err(Settings::invalid(
                            "environment",
                            "must be public, usgovernment or china, unless \"metadata_host\" is set",
                        )
                        .into());
                    }
                },
            };
            let management = self.text("endpoint", &[]).unwrap_or_else(|| management.to_owned());
            let [login, management] = [login, &management].map(|url| url.trim_end_matches('/').to_owned());
            Ok((Cloud { storage_suffix: storage_suffix.to_owned(), login, management }, None))
        })
    }

    /// A request to Resource Manager about the storage account.
    fn manage(&self, method: &str, action: &str) -> Result<Json> {
        let group = self.settings.required("resource_group_name", &[]).map_err(|error| {
            error.help("It is needed to look the account up. With `use_azuread_auth`, `access_key` or `sas_token`, no key is looked up.")
        })?;
        let subscription = match self.text("subscription_id", &[]) {
            Some(subscription) => subscription,
            None => field(&az(&["account", "show"])?, "id")?.to_owned(),
        };
        let management = self.cloud()?.management;
        let (subscription, group, account) = (escape(&subscription), escape(&group), &self.account);
        let url = format!(
            "{management}/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Storage/storageAccounts/{account}{action}"
        );
        let request = Request::new(method, url).query("api-version", MANAGEMENT_VERSION);
        fetch_json(&self.client, &request.header("authorization", format!("Bearer {}", self.token(&management)?.0)))
    }

    /// A token of Entra ID for a service, by the first method that is configured.
    fn token(&self, resource: &str) -> Result<Expiring<String>> {
        if self.text("client_certificate_path", &["ARM_CLIENT_CERTIFICATE"]).is_some() {
            return Err(
                no_credentials("terrane does not support Azure client certificates.").help(super::NO_CERTIFICATES)
            );
        }
        let proof = match (self.text_or_file("client_secret")?, self.assertion()?) {
            (Some(secret), _) => vec![("client_secret", secret)],
            (_, Some(assertion)) => vec![
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".to_owned()),
                ("client_assertion", assertion),
            ],
            _ if self.flag("use_msi") == Some(true) => return self.managed_token(resource),
            _ if self.flag("use_cli") != Some(false) => return self.cli_token(resource),
            _ => return Err(no_credentials("`use_cli` is off, and no other way to sign in to Azure is configured.")),
        };
        let client_id = self
            .text_or_file("client_id")?
            .map_or_else(|| self.settings.required("client_id", &["ARM_CLIENT_ID", "AZURE_CLIENT_ID"]), Ok)?;
        let tenant = self.settings.required("tenant_id", &["ARM_TENANT_ID", "AZURE_TENANT_ID"])?;
        let fields = [
            ("grant_type", "client_credentials".to_owned()),
            ("client_id", client_id),
            ("scope", format!("{resource}/.default")),
        ];
        let body = form(fields.into_iter().chain(proof));
        let url = format!("{}/{}/oauth2/v2.0/token", self.cloud()?.login, escape(&tenant));
        oauth_token(&fetch_json(&self.client, &Request::new("POST", url).body(FORM, body.as_bytes()))?)
    }

    /// The OIDC token of the platform that runs terrane: Kubernetes, GitHub Actions or Azure Pipelines.
    fn assertion(&self) -> Result<Option<String>> {
        if self.flag("use_aks_workload_identity") == Some(true) {
            let path = std::env::var("AZURE_FEDERATED_TOKEN_FILE")
                .map_err(|_| no_credentials("AZURE_FEDERATED_TOKEN_FILE is not set."))?;
            return read_text(&path).map(Some);
        }
        if self.flag("use_oidc") != Some(true) {
            return Ok(None);
        }
        if let Some(token) = self.text_or_file("oidc_token")? {
            return Ok(Some(token));
        }
        let url = self.text("oidc_request_url", &["ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI"]);
        let bearer = self.text("oidc_request_token", &["ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"]);
        let Some((url, bearer)) = url.zip(bearer) else { return Ok(None) };
        let connection = self.text(
            "ado_pipeline_service_connection_id",
            &["ARM_OIDC_AZURE_SERVICE_CONNECTION_ID", "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"],
        );
        let (request, name) = match connection {
            Some(id) => (
                Request::new("POST", url)
                    .query("api-version", "7.1")
                    .query("serviceConnectionId", id)
                    .body("application/json", &[]),
                "oidcToken",
            ),
            None => (Request::new("GET", url).query("audience", "api://AzureADTokenExchange"), "value"),
        };
        let reply = fetch_json(&self.client, &request.header("authorization", format!("Bearer {bearer}")))?;
        Ok(Some(field(&reply, name)?.to_owned()))
    }

    fn managed_token(&self, resource: &str) -> Result<Expiring<String>> {
        super::managed::token(&self.client, self.text("msi_endpoint", &[]), self.text_or_file("client_id")?, resource)
    }

    fn cli_token(&self, resource: &str) -> Result<Expiring<String>> {
        // The CLI takes one of the two, and a subscription implies its tenant.
        let subscription = self.text("subscription_id", &[]).map(|id| format!("--subscription={id}"));
        let scope = subscription.or_else(|| self.text("tenant_id", &[]).map(|id| format!("--tenant={id}")));
        let resource = format!("--resource={resource}");
        let reply =
            az(&["account", "get-access-token", &resource].into_iter().chain(scope.as_deref()).collect::<Vec<_>>())?;
        // The CLI promises five minutes, and only its newer releases give the expiry in a form without a time zone.
        let expiry = reply["expires_on"]
            .as_u64()
            .and_then(|seconds| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
        Ok((field(&reply, "accessToken")?.to_owned(), expiry.or(Some(SystemTime::now() + Duration::from_secs(300)))))
    }
}

fn az(arguments: &[&str]) -> Result<Json> {
    let failed = |cause: &str| {
        no_credentials(format!("The Azure CLI gave no credentials: {}", cause.trim()))
            .help("Run `az login`, or configure another way to sign in, such as ARM_ACCESS_KEY or `use_oidc`.")
    };
    let output = Command::new("az").args(arguments).arg("--output=json").stdin(Stdio::null()).output();
    let output = output.map_err(|error| failed(&format!("`az` cannot be run: {error}.")))?;
    match serde_json::from_slice(&output.stdout) {
        Ok(reply) if output.status.success() => Ok(reply),
        _ => Err(failed(&String::from_utf8_lossy(&output.stderr))),
    }
}
