//! The token of a managed identity. Each kind of host announces its own endpoint in the environment, and speaks its
//! own dialect there.

use std::path::Path;

use crate::Result;
use crate::client::{Client, FORM, Request, form, read_text, variable};
use crate::token::{Expiring, fetch_json, no_credentials, oauth_token};

const INSTANCE_METADATA: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
const ARC_KEYS: &str = "/var/opt/azcmagent/tokens";

enum Host {
    /// Also Functions and Container Apps.
    AppService {
        secret: String,
    },
    ServiceFabric {
        secret: String,
    },
    MachineLearning {
        secret: String,
    },
    CloudShell,
    Arc,
    VirtualMachine,
}

/// The host, with its endpoint. One that the backend names wins, unless it only repeats the environment's.
fn host(configured: Option<String>, variable: impl Fn(&[&str]) -> Option<String>) -> (Host, String) {
    let (announced, announced_url) =
        match ["IDENTITY_ENDPOINT", "IDENTITY_HEADER", "MSI_ENDPOINT", "MSI_SECRET"].map(|name| variable(&[name])) {
            [Some(url), Some(secret), ..] if variable(&["IDENTITY_SERVER_THUMBPRINT"]).is_some() => {
                (Host::ServiceFabric { secret }, url)
            }
            [Some(url), Some(secret), ..] => (Host::AppService { secret }, url),
            [_, _, Some(url), Some(secret)] => (Host::MachineLearning { secret }, url),
            [_, _, Some(url), None] => (Host::CloudShell, url),
            [Some(url), ..] if variable(&["IMDS_ENDPOINT"]).is_some() => (Host::Arc, url),
            _ => (Host::VirtualMachine, INSTANCE_METADATA.into()),
        };
    match configured {
        Some(url) if url != announced_url => (Host::VirtualMachine, url),
        _ => (announced, announced_url),
    }
}

pub fn token(
    client: &Client,
    endpoint: Option<String>,
    client_id: Option<String>,
    resource: &str,
) -> Result<Expiring<String>> {
    let (host, url) = host(endpoint, variable);
    let get = |version| Request::new("GET", &url).query("api-version", version).query("resource", resource);
    let body = form([("resource", resource)]);
    let request = match host {
        Host::AppService { secret } => {
            get("2019-08-01").query::<String>("client_id", client_id).header("x-identity-header", secret)
        }
        Host::ServiceFabric { secret } => get("2019-07-01-preview").header("secret", secret),
        Host::MachineLearning { secret } => {
            let client_id = client_id.or_else(|| variable(&["DEFAULT_IDENTITY_CLIENT_ID"]));
            get("2017-09-01").query::<String>("clientid", client_id).header("secret", secret)
        }
        Host::CloudShell => Request::new("POST", &url).header("metadata", "true").body(FORM, body.as_bytes()),
        Host::Arc => {
            let request = get("2020-06-01").header("metadata", "true");
            let challenge = client.send(&request)?;
            let key = read_text(arc_key_file(challenge.header("www-authenticate").unwrap_or_default())?)?;
            request.header("authorization", format!("Basic {key}"))
        }
        Host::VirtualMachine => get("2018-02-01").query::<String>("client_id", client_id).header("metadata", "true"),
    };
    oauth_token(&fetch_json(client, &request)?)
}

/// The agent names a file that only privileged users can read. No file but one of its own is sent to it.
fn arc_key_file(challenge: &str) -> Result<&str> {
    let path = challenge.strip_prefix("Basic realm=").unwrap_or_default();
    if Path::new(path).parent() == Some(Path::new(ARC_KEYS)) && path.ends_with(".key") {
        return Ok(path);
    }
    Err(no_credentials(format!("The Azure Arc agent did not name a key in {ARC_KEYS}."))
        .help("Check IDENTITY_ENDPOINT, and that the agent is connected:\n  azcmagent show"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endpoint_is_the_backends_or_else_the_environments() {
        let with = |configured: Option<&str>, set: &[&str]| {
            host(configured.map(String::from), |names| set.contains(&names[0]).then(|| names[0].to_owned()))
        };
        let app_service = ["IDENTITY_ENDPOINT", "IDENTITY_HEADER", "MSI_ENDPOINT", "MSI_SECRET"];
        assert!(matches!(with(None, &app_service), (Host::AppService { .. }, url) if url == "IDENTITY_ENDPOINT"));
        assert!(matches!(with(None, &["MSI_ENDPOINT"]), (Host::CloudShell, url) if url == "MSI_ENDPOINT"));
        assert!(matches!(with(None, &["IDENTITY_ENDPOINT", "IMDS_ENDPOINT"]), (Host::Arc, _)));
        assert!(matches!(with(Some("own"), &app_service), (Host::VirtualMachine, url) if url == "own"));
    }

    #[test]
    fn only_the_agents_own_keys_answer_its_challenge() {
        let is_sent = |path: &str| arc_key_file(&format!("Basic realm={path}")).is_ok();
        assert!(is_sent("/var/opt/azcmagent/tokens/a.key"));
        assert!(
            !["/var/opt/azcmagent/tokens/../a.key", "/var/opt/azcmagent/tokens/a", "a.key"].into_iter().any(is_sent)
        );
    }
}
