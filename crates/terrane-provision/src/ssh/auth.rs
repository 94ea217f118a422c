//! Logging in: by certificate or key, by password, and then with the agent's keys.

use std::path::Path;
use std::sync::Arc;

use russh::client::{Handle, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKey};

use super::connect::Client;
use super::settings::{Host, Settings};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A server may ask again and again; a password that was wrong once stays wrong.
const MOST_PROMPTS: usize = 3;

pub async fn authenticate(handle: &mut Handle<Client>, host: &Host, settings: &Settings) -> Result<(), String> {
    let mut tried = Vec::new();
    let attempts = async {
        if host.private_key.is_some() {
            tried.push(if host.certificate.is_some() { "the certificate" } else { "the private key" });
            if with_key(handle, host).await? {
                return Ok(true);
            }
        }
        if let Some(password) = &host.password {
            tried.push("the password");
            if with_password(handle, &host.user, password).await? {
                return Ok(true);
            }
        }
        let Some(socket) = &settings.agent else { return Ok(false) };
        tried.push("the agent's keys");
        with_agent(handle, &host.user, socket, settings.agent_identity.as_deref()).await
    };
    match attempts.await {
        Ok(true) => Ok(()),
        // Some servers, such as those inside a private network's own client, ask for nothing.
        Ok(false) if tried.is_empty() => match handle.authenticate_none(&host.user).await {
            Ok(result) if result.success() => Ok(()),
            _ => Err("there is no private key, password or agent to log in with".into()),
        },
        Ok(false) => Err(format!("the host refused {}", tried.join(" and "))),
        Err(error) => Err(format!("logging in with {} failed ({error})", tried.join(" and "))),
    }
}

/// The hash to sign with, which only RSA keys have a choice of.
async fn hash_for(handle: &Handle<Client>, key: &PublicKey) -> Result<Option<HashAlg>, Failure> {
    Ok(if key.algorithm().is_rsa() { handle.best_supported_rsa_hash().await?.flatten() } else { None })
}

async fn with_key(handle: &mut Handle<Client>, host: &Host) -> Result<bool, Failure> {
    let Some(key) = &host.private_key else { return Ok(false) };
    let key = PrivateKeyWithHashAlg::new(Arc::new(key.clone()), hash_for(handle, key.public_key()).await?);
    let result = match &host.certificate {
        Some(certificate) => handle.authenticate_openssh_cert(&host.user, key, certificate.clone()).await?,
        None => handle.authenticate_publickey(&host.user, key).await?,
    };
    Ok(result.success())
}

async fn with_password(handle: &mut Handle<Client>, user: &str, password: &str) -> Result<bool, Failure> {
    if handle.authenticate_password(user, password).await?.success() {
        return Ok(true);
    }
    let mut response = handle.authenticate_keyboard_interactive_start(user, None).await?;
    for _ in 0..MOST_PROMPTS {
        let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = &response else { break };
        response = handle.authenticate_keyboard_interactive_respond(vec![password.to_owned(); prompts.len()]).await?;
    }
    Ok(matches!(response, KeyboardInteractiveAuthResponse::Success))
}

async fn with_agent(
    handle: &mut Handle<Client>,
    user: &str,
    socket: &Path,
    preferred: Option<&str>,
) -> Result<bool, Failure> {
    let mut agent = AgentClient::connect(terrane_os::sockets::connect(socket).await?);
    let mut identities = agent.request_identities().await?;
    if let Some(preferred) = preferred {
        // Servers allow few attempts. The name is a key's comment, or the path of either of its files.
        let files = [preferred.to_owned(), format!("{preferred}.pub")];
        let key = files.iter().find_map(|path| PublicKey::from_openssh(&std::fs::read_to_string(path).ok()?).ok());
        let is_key = |identity: &AgentIdentity| {
            key.as_ref().is_some_and(|key| key.key_data() == identity.public_key().key_data())
        };
        identities.sort_by_key(|identity| !(is_key(identity) || identity.comment().ends_with(preferred)));
    }
    for identity in identities {
        let hash = hash_for(handle, &identity.public_key()).await?;
        let result = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                handle.authenticate_publickey_with(user, key, hash, &mut agent).await?
            }
            AgentIdentity::Certificate { certificate, .. } => {
                handle.authenticate_certificate_with(user, certificate, hash, &mut agent).await?
            }
        };
        if result.success() {
            return Ok(true);
        }
    }
    Ok(false)
}
