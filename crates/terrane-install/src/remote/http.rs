//! GET requests, with retries, limits on size and silence, and redirects that leave credentials behind.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use serde::de::DeserializeOwned;
use terrane_base::{Diagnostic, TERRAFORM_VERSION, VERSION};
use terrane_net::{Proxies, Tls, retry_after, tls_fault};
use ureq::http::{HeaderMap, Response, StatusCode};
use ureq::{Agent, Body, Proxy};
use url::Url;

use super::credentials::{basic, netrc_login};
use crate::Progress;
use crate::dirs::{env_text, failed};
use crate::settings::Secret;

const MAX_REDIRECTS: usize = 10;
/// A server that asks for a longer wait is not waited for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const MAX_DOWNLOAD_BYTES: u64 = 4 << 30;

pub(super) struct Client {
    agent: OnceLock<Result<Agent, String>>,
    retries: u32,
    /// How long a server may say nothing.
    patience: Duration,
}

#[derive(Clone)]
pub(super) struct Request {
    pub url: Url,
    /// The `Authorization` header. It goes to the URL's own scheme, host and port, and nowhere else.
    pub authorization: Option<Secret>,
    pub accept: &'static str,
}

impl Request {
    pub(super) fn new(url: Url, authorization: Option<Secret>) -> Self {
        Self { url, authorization, accept: "*/*" }
    }

    /// A request for a file, with any login that is in the URL or in `.netrc`.
    pub(super) fn for_file(mut url: Url) -> Self {
        let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty())
            .then(|| basic(&decoded(url.username()), &decoded(url.password().unwrap_or(""))));
        let login = login.or_else(|| netrc_login(url.host_str()?));
        let _ = (url.set_username(""), url.set_password(None));
        Self::new(url, login)
    }
}

/// A whole answer, of any status but those that are retried.
pub(super) struct Reply {
    /// After redirects.
    pub url: Url,
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn successful(self) -> Result<Self, Diagnostic> {
        if self.status.is_success() { Ok(self) } else { Err(refused(&self.url, self.status)) }
    }

    /// Nothing for "404 Not Found".
    pub(super) fn found(self) -> Result<Option<Self>, Diagnostic> {
        (self.status != StatusCode::NOT_FOUND).then(|| self.successful()).transpose()
    }

    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        // The parser's own message can repeat a part of the text, which may be a token.
        serde_json::from_slice(&self.body).map_err(|error| {
            self.invalid(format_args!(
                "it is not the expected JSON at line {}, column {}",
                error.line(),
                error.column()
            ))
        })
    }

    /// A URL in the answer, which may be relative to it.
    pub(super) fn resolve(&self, reference: &str) -> Result<Url, Diagnostic> {
        let url = self.url.join(reference).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
        url.ok_or_else(|| self.invalid("an address in it is not an HTTP URL"))
    }

    pub(super) fn invalid(&self, reason: impl Display) -> Diagnostic {
        Diagnostic::error("invalid-reply", "Invalid response from a server")
            .detail(format!("The answer from {} cannot be used: {reason}.", shown(&self.url)))
            .help("Check the address. If it is right, tell whoever runs the server.")
    }
}

enum Failure {
    Passing(Diagnostic),
    /// The server said how long to wait.
    Busy(Diagnostic, Duration),
    Lasting(Diagnostic),
}

impl Client {
    pub(super) fn new() -> Self {
        let number = |name| env_text(name).and_then(|text| text.parse::<u32>().ok());
        Self {
            agent: OnceLock::new(),
            retries: number("TF_REGISTRY_DISCOVERY_RETRY").unwrap_or(3),
            patience: Duration::from_secs(number("TF_REGISTRY_CLIENT_TIMEOUT").filter(|n| *n > 0).unwrap_or(30).into()),
        }
    }

    pub(super) fn get(&self, request: &Request) -> Result<Reply, Diagnostic> {
        self.retrying(|| {
            let (url, response) = self.follow(request)?;
            let (head, mut body) = response.into_parts();
            let body =
                body.with_config().limit(MAX_DOCUMENT_BYTES).read_to_vec().map_err(|error| broken(&url, error))?;
            Ok(Reply { url, status: head.status, headers: head.headers, body })
        })
    }

    /// Writes the body to a file. `what` names it in the progress display.
    pub(super) fn download(
        &self,
        request: &Request,
        file: &Path,
        what: &str,
        progress: &dyn Progress,
    ) -> Result<(), Diagnostic> {
        let unwritable = |error: io::Error| Failure::Lasting(failed("write", file)(error));
        let result = self.retrying(|| {
            let (url, response) = self.follow(request)?;
            if !response.status().is_success() {
                return Err(Failure::Lasting(refused(&url, response.status())));
            }
            let total = response.body().content_length();
            let mut body = response.into_body().into_with_config().limit(MAX_DOWNLOAD_BYTES).reader();
            let (mut output, mut buffer, mut done) = (File::create(file).map_err(unwritable)?, vec![0; 1 << 17], 0);
            loop {
                let length = body.read(&mut buffer).map_err(|error| broken(&url, error.into()))?;
                if length == 0 {
                    return Ok(());
                }
                output.write_all(&buffer[..length]).map_err(unwritable)?;
                done += length as u64;
                progress.transfer(what, done, total);
            }
        });
        progress.transfer_ended(what);
        result
    }

    fn retrying<T>(&self, attempt: impl Fn() -> Result<T, Failure>) -> Result<T, Diagnostic> {
        let mut failures = 0;
        loop {
            let backoff = Duration::from_millis(250 << failures.min(6));
            let (error, wait) = match attempt() {
                Ok(done) => return Ok(done),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(error)) => (error, backoff),
                Err(Failure::Busy(error, asked)) => (
                    error.help(format!("The server asks for a wait of {} seconds.", asked.as_secs())),
                    asked.max(backoff),
                ),
            };
            if failures >= self.retries || wait > MAX_RETRY_AFTER {
                return Err(error);
            }
            tracing::debug!("retrying in {wait:?}: {}", error.detail);
            std::thread::sleep(wait);
            failures += 1;
        }
    }

    fn follow(&self, request: &Request) -> Result<(Url, Response<Body>), Failure> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let authorization = request.authorization.as_ref().filter(|_| url.origin() == request.url.origin());
            let response = self.send(&url, request.accept, authorization).map_err(|error| broken(&url, error))?;
            let status = response.status();
            tracing::debug!("GET {}: {status}", shown(&url));
            if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
                return Err(match retry_after(response.headers()) {
                    Some(wait) => Failure::Busy(refused(&url, status), wait),
                    None => Failure::Passing(refused(&url, status)),
                });
            }
            let location = response.headers().get("location").filter(|_| status.is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) else {
                return Ok((url, response));
            };
            if next.scheme() != "https" && next.scheme() != url.scheme() {
                return Err(Failure::Lasting(unreachable_url(&url, "it redirects to an address that is not HTTPS")));
            }
            url = next;
        }
        Err(Failure::Lasting(unreachable_url(
            &request.url,
            format_args!("it redirects more than {MAX_REDIRECTS} times"),
        )))
    }

    fn send(&self, url: &Url, accept: &str, authorization: Option<&Secret>) -> Result<Response<Body>, ureq::Error> {
        let proxy = Proxies::default().for_url(url).map(|proxy| Proxy::new(&proxy)).transpose()?;
        let agent = self.agent.get_or_init(|| self.new_agent()).clone().map_err(io::Error::other)?;
        let request = agent.get(url.as_str()).config().proxy(proxy).build();
        let request = request.header("accept", accept).header("x-terraform-version", TERRAFORM_VERSION);
        match authorization {
            Some(Secret(value)) => request.header("authorization", value).call(),
            None => request.call(),
        }
    }

    fn new_agent(&self) -> Result<Agent, String> {
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0);
        let config = config.timeout_connect(Some(self.patience)).timeout_per_read(Some(self.patience));
        let config = config.user_agent(format!("Terraform/{TERRAFORM_VERSION} terrane/{VERSION}"));
        terrane_net::agent(config.build(), &Tls::default()).map_err(|error| error.to_string())
    }
}

/// A URL without its login and query, either of which can be a credential.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn broken(url: &Url, error: ureq::Error) -> Failure {
    if let Some(fault) = tls_fault(&error) {
        let advice = "To trust another certificate authority, name its PEM file in SSL_CERT_FILE.";
        return Failure::Lasting(unreachable_url(url, fault).help(advice));
    }
    match &error {
        ureq::Error::Io(cause) => Failure::Passing(unreachable_url(url, cause)),
        ureq::Error::Timeout(_) => Failure::Passing(unreachable_url(url, "the server stopped answering")),
        ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => Failure::Passing(unreachable_url(url, error)),
        ureq::Error::BadUri(_) => Failure::Lasting(unreachable_url(url, "the address, or the proxy's, is malformed")),
        _ => Failure::Lasting(unreachable_url(url, error)),
    }
}

fn unreachable_url(url: &Url, cause: impl Display) -> Diagnostic {
    Diagnostic::error("unreachable", "Failed to reach a server")
        .detail(format!("terrane could not get {}: {cause}.", shown(url)))
        .help("Check the host name, the network and HTTPS_PROXY, then try again.")
}

fn refused(url: &Url, status: StatusCode) -> Diagnostic {
    let error = Diagnostic::error("http-status", "A server refused a request")
        .detail(format!("{} answered {status}.", shown(url)));
    error.help(match status.as_u16() {
        401 | 403 => format!("Check the credentials for {}.", url.authority().rsplit('@').next().unwrap_or_default()),
        429 | 500.. => "Try again later.".to_owned(),
        _ => "Check the address.".to_owned(),
    })
}
