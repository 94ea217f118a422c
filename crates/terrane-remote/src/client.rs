//! The HTTP client: TLS, proxies, retries, and errors that hold no credential.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use terrane_backend::DENIED;
use terrane_base::Diagnostic;
use terrane_net::{InvalidTls, Proxies, Tls, retry_after, tls_fault};
use ureq::http::{self, HeaderMap};
use ureq::{Agent, Proxy};

use crate::Result;

#[derive(Clone)]
pub struct Request<'a> {
    pub method: &'a str,
    pub url: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn new(method: &'a str, url: impl Into<String>) -> Self {
        Self { method, url: url.into(), headers: Vec::new(), body: &[] }
    }

    #[must_use]
    pub fn query<V: AsRef<str>>(mut self, name: &str, value: impl Into<Option<V>>) -> Self {
        if let Some(value) = value.into() {
            self.url = format!(
                "{}{}{name}={}",
                self.url,
                if self.url.contains('?') { '&' } else { '?' },
                escape(value.as_ref())
            );
        }
        self
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    #[must_use]
    pub fn headers<N: AsRef<str>, V: Into<String>>(self, headers: impl IntoIterator<Item = (N, V)>) -> Self {
        headers.into_iter().fold(self, |request, (name, value)| request.header(name.as_ref(), value))
    }

    #[must_use]
    pub fn body(self, content_type: &str, body: &'a [u8]) -> Self {
        Self { body, ..self.header("content-type", content_type) }
    }

    /// Adds the checksum by which the server refuses a body that was damaged on the way.
    #[must_use]
    pub fn checksummed(self) -> Self {
        let digest = md5_base64(self.body);
        self.header("content-md5", digest)
    }

    /// The URL without its user and query, which may be credentials.
    pub fn place(&self) -> String {
        without_credentials(&self.url)
    }
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The error for a status that was not expected. `message` is the service's own account of it.
    pub fn refusal(&self, what: &str, message: &str) -> Diagnostic {
        let message: String = message.lines().next().unwrap_or_default().chars().take(400).collect();
        let colon = if message.is_empty() { "" } else { ": " };
        let detail = format!("{what} failed with status {}{colon}{}.", self.status, message.trim_end_matches('.'));
        match self.status {
            401 | 403 => Diagnostic::error(DENIED, "The state store refused access").detail(detail).help(
                "Check the credentials in use and their permissions; docs/backends.md lists what each backend needs.",
            ),
            _ => Diagnostic::error("store-error", "The state store reported an error").detail(detail),
        }
    }
}

#[derive(Clone, Default)]
pub struct ClientOptions {
    pub retries: u64,
    /// The shortest and longest pause between attempts.
    pub pauses: Option<(Duration, Duration)>,
    pub tls: Tls,
    pub proxies: Proxies,
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    options: Arc<ClientOptions>,
}

/// The code of an error that says that no answer came.
pub const UNREACHABLE: &str = "store-unreachable";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_BODY: u64 = 4 << 30;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Ten million names, at a thousand to a page.
pub const MOST_PAGES: usize = 10_000;

impl Client {
    pub fn new(options: ClientOptions) -> Result<Self> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .max_redirects(0)
            .max_idle_connections_per_host(10)
            .user_agent(format!("terrane/{}", terrane_base::VERSION))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT));
        let agent = terrane_net::agent(config.build(), &options.tls).map_err(invalid_tls)?;
        Ok(Self { agent, options: Arc::new(options) })
    }

    pub fn send(&self, request: &Request<'_>) -> Result<Response> {
        self.send_signed(request, |_| Ok(()))
    }

    /// Tries again after a broken connection or a status that asks for it. `sign` runs before each attempt.
    pub fn send_signed(
        &self,
        request: &Request<'_>,
        sign: impl Fn(&mut Request<'_>) -> Result<()>,
    ) -> Result<Response> {
        let mut attempt = 0;
        loop {
            let mut signed = request.clone();
            sign(&mut signed)?;
            let result = self.attempt(&signed, None);
            let passing = match &result {
                Ok(response) => matches!(response.status, 408 | 429 | 500 | 502..=599),
                Err(ureq::Error::Http(_) | ureq::Error::BadUri(_) | ureq::Error::InvalidProxyUrl) => false,
                Err(error) => tls_fault(error).is_none(),
            };
            let asked = result.as_ref().ok().and_then(|response| retry_after(&response.headers));
            let until = Instant::now() + asked.unwrap_or_default().min(LONGEST_RETRY_AFTER);
            if !passing || !self.pause_before_retry(&mut attempt) {
                return result.map_err(|error| unreachable(request, &error));
            }
            std::thread::sleep(until.saturating_duration_since(Instant::now()));
        }
    }

    /// Waits, longer each time, and says whether another attempt is allowed.
    pub fn pause_before_retry(&self, attempt: &mut u64) -> bool {
        if *attempt >= self.options.retries {
            return false;
        }
        let (shortest, longest) = self.options.pauses.unwrap_or((Duration::from_millis(200), Duration::from_secs(10)));
        let pause = shortest.saturating_mul(1 << (*attempt).min(16)).min(longest);
        std::thread::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0).max(shortest));
        *attempt += 1;
        true
    }

    pub fn attempt(&self, request: &Request<'_>, timeout: Option<Duration>) -> Result<Response, ureq::Error> {
        let headers = request.headers.iter();
        let builder = http::Request::builder().method(request.method).uri(&request.url);
        let builder = headers.fold(builder, |builder, (name, value)| builder.header(name, value));
        let proxy = request.url.parse().ok().and_then(|url| self.options.proxies.for_url(&url));
        let proxy = proxy.map(|url| Proxy::new(&url)).transpose()?;
        let mut response = match request.body.is_empty() && matches!(request.method, "GET" | "HEAD" | "DELETE") {
            true => self.run(builder.body(())?, proxy, timeout),
            false => self.run(builder.body(request.body)?, proxy, timeout),
        }?;
        let body = response.body_mut().with_config().limit(LARGEST_BODY).read_to_vec()?;
        tracing::debug!("{} {}: {}", request.method, request.place(), response.status().as_u16());
        Ok(Response { status: response.status().as_u16(), headers: std::mem::take(response.headers_mut()), body })
    }

    fn run(
        &self,
        request: http::Request<impl ureq::AsSendBody>,
        proxy: Option<Proxy>,
        timeout: Option<Duration>,
    ) -> Result<http::Response<ureq::Body>, ureq::Error> {
        self.agent.run(self.agent.configure_request(request).proxy(proxy).timeout_global(timeout).build())
    }
}

fn unreachable(request: &Request<'_>, error: &ureq::Error) -> Diagnostic {
    const NETWORK: &str = "Check the address, the network and any proxy.";
    let (cause, help) = match (error, tls_fault(error)) {
        (_, Some(fault)) => (
            fault,
            "Check the address and the certificate. To trust another authority, or a self-signed certificate, name its PEM file in SSL_CERT_FILE.",
        ),
        (ureq::Error::BadUri(_) | ureq::Error::Http(_), _) => {
            ("its address or one of its headers is malformed".into(), NETWORK)
        }
        (ureq::Error::InvalidProxyUrl, _) => {
            ("the proxy's address is malformed".into(), "Set HTTPS_PROXY and HTTP_PROXY to http, https or socks5 URLs.")
        }
        (other, _) => (other.to_string(), NETWORK),
    };
    Diagnostic::error(UNREACHABLE, "The state store cannot be reached")
        .detail(format!("{} {} failed: {cause}.", request.method, request.place()))
        .help(help)
}

pub fn invalid_tls(error: InvalidTls) -> Diagnostic {
    Diagnostic::error("backend-tls", "Invalid TLS settings")
        .detail(format!("The backend's certificates cannot be used: {error}."))
        .help("Give each as PEM text, with a key that has no passphrase.")
}

/// The error for a listing that has gone on for [`MOST_PAGES`].
pub fn endless_listing(place: &str) -> Diagnostic {
    Diagnostic::error("store-reply", "The state store's listing does not end")
        .detail(format!("The listing of {place} still goes on after {MOST_PAGES} pages."))
        .help("Check the endpoint, and any proxy or cache in front of it.")
}

pub fn without_credentials(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let authority_end = rest.find('/').unwrap_or(rest.len());
    let host_start = rest[..authority_end].rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// For one segment of a path, or a value in a query.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}

pub const FORM: &str = "application/x-www-form-urlencoded";

pub fn form<N: AsRef<str>, V: AsRef<str>>(fields: impl IntoIterator<Item = (N, V)>) -> String {
    let fields =
        fields.into_iter().map(|(name, value)| format!("{}={}", escape(name.as_ref()), escape(value.as_ref())));
    fields.collect::<Vec<_>>().join("&")
}

pub fn md5(bytes: &[u8]) -> Vec<u8> {
    Md5::digest(bytes).to_vec()
}

pub fn md5_base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(md5(bytes))
}

/// A file that a setting names, where `~/` is the home directory.
pub fn read_file(path: &str) -> Result<Vec<u8>> {
    std::fs::read(home_expanded(path)).map_err(|error| {
        Diagnostic::error("backend-file", "A file of the backend cannot be read").detail(format!("{path}: {error}."))
    })
}

pub fn read_text(path: &str) -> Result<String> {
    read_file(path).map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned())
}

/// The first of the environment variables that is set and not empty.
pub fn variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|text| !text.is_empty())
}

pub fn home_expanded(path: &str) -> std::path::PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_holds_no_user_and_no_query() {
        assert_eq!(without_credentials("https://me:p@ss@host:1/a@b?sig=x"), "https://host:1/a@b");
    }
}
