//! Reaching a host that may still be starting, and checking that it is the right one.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, Config, Handle, Msg};
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::{HashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Channel, ChannelOpenFailure, Preferred};
use terrane_base::Diagnostic;
use terrane_os::sockets;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, sleep, timeout};

use super::session::Session;
use super::settings::{Host, Settings};
use super::{auth, proxy};
use crate::Report;

/// How long one attempt may take, up to the end of logging in.
pub const ATTEMPT_LIMIT: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// Every failure is retried, a refused login too: a new machine gets its keys some time after its server starts.
pub async fn with_retries(settings: &Settings, report: &Report<'_>) -> Result<Session, Diagnostic> {
    let (started, shown) = (Instant::now(), &settings.target.shown);
    let via = settings.bastion.as_ref().map(|bastion| format!(" through {}", bastion.shown)).unwrap_or_default();
    report.say(&format!("Connecting to remote host via SSH: {shown}{via}"));
    let (mut pause, mut last_cause) = (Duration::from_millis(250), String::new());
    loop {
        let left = settings.timeout.saturating_sub(started.elapsed());
        let cause = match timeout(left.min(ATTEMPT_LIMIT), attempt(settings)).await {
            Ok(Ok(session)) => {
                report.say("Connected!");
                return Ok(session);
            }
            Ok(Err(cause)) => cause,
            // An attempt that the overall limit cut short says less than the one before it.
            Err(_) if left < ATTEMPT_LIMIT && !last_cause.is_empty() => last_cause.clone(),
            Err(_) => "there was no answer".to_owned(),
        };
        if started.elapsed() + pause >= settings.timeout {
            return Err(report
                .error(format!("No SSH connection to {shown}{via} within {:?}: {cause}.", settings.timeout))
                .help("Check the address, the firewall, the user and the keys in the `connection` block. If the machine is slow to start, raise `timeout`."));
        }
        if cause != last_cause {
            report.say(&format!("Still trying: {cause}"));
        }
        sleep(pause).await;
        (pause, last_cause) = (LONGEST_PAUSE.min(pause * 2), cause);
    }
}

pub async fn attempt(settings: &Settings) -> Result<Session, String> {
    let (target, first) = (&settings.target, settings.bastion.as_ref().unwrap_or(&settings.target));
    let stream = proxy::dial(&first.address, settings.proxy.as_ref()).await.map_err(|error| error.to_string())?;
    let Some(bastion) = &settings.bastion else {
        return Ok(Session::new(log_in(stream, target, settings, true).await?, None, settings));
    };
    let hop = log_in(stream, bastion, settings, false).await.map_err(|cause| format!("at the bastion, {cause}"))?;
    let tunnel = hop.channel_open_direct_tcpip(&target.address.host, target.address.port.into(), "127.0.0.1", 0).await;
    let tunnel = tunnel.map_err(|error| format!("the bastion cannot reach the host ({error})"))?;
    Ok(Session::new(log_in(tunnel.into_stream(), target, settings, true).await?, Some(hop), settings))
}

async fn log_in(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    host: &Host,
    settings: &Settings,
    forward_agent: bool,
) -> Result<Handle<Client>, String> {
    let mut preferred = Preferred::default();
    if let Some(expected) = &host.host_key {
        // A host has keys of several kinds, and shows only the one that is asked for first.
        let kind = expected.algorithm();
        preferred.host_key_certificates = preferred.key.clone();
        preferred
            .key
            .to_mut()
            .sort_by_key(|offered| *offered != kind && !(offered.clone().is_rsa() && kind.clone().is_rsa()));
    }
    let config =
        Config { preferred, keepalive_interval: Some(Duration::from_secs(10)), keepalive_max: 12, ..Config::default() };
    let agent = if forward_agent { settings.agent.clone() } else { None };
    let client = Client { host: host.address.host.clone(), host_key: host.host_key.clone(), agent };
    let mut handle = client::connect_stream(Arc::new(config), stream, client).await.map_err(|error| match error {
        russh::Error::UnknownKey => {
            "the host's key is not the one configured, nor signed by it for this host".to_owned()
        }
        other => other.to_string(),
    })?;
    auth::authenticate(&mut handle, host, settings).await?;
    Ok(handle)
}

/// Answers what the server asks of the client.
pub struct Client {
    host: String,
    host_key: Option<PublicKey>,
    /// The agent that commands on the host may use.
    agent: Option<PathBuf>,
}

impl client::Handler for Client {
    type Error = russh::Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let Some(expected) = &self.host_key else { return Ok(true) };
        Ok(match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => key.key_data() == expected.key_data(),
            PublicKeyOrCertificate::Certificate(certificate) => {
                let names = certificate.valid_principals();
                certificate.public_key() == expected.key_data()
                    || (certificate.cert_type() == CertType::Host
                        && certificate.critical_options().is_empty()
                        && (names.is_empty() || names.contains(&self.host))
                        && certificate.validate([&expected.fingerprint(HashAlg::Sha256)]).is_ok())
            }
        })
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: client::ChannelOpenHandle,
        _session: &mut client::Session,
    ) -> Result<(), Self::Error> {
        let Some(socket) = self.agent.clone() else {
            reply.reject(ChannelOpenFailure::AdministrativelyProhibited).await;
            return Ok(());
        };
        reply.accept().await;
        tokio::spawn(async move {
            tokio::io::copy_bidirectional(&mut sockets::connect(socket).await?, &mut channel.into_stream()).await
        });
        Ok(())
    }
}
