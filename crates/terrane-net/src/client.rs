//! Sending one request. Redirects are left to the caller, who knows where its credentials may go, and retries to a
//! [`RetryPolicy`](crate::RetryPolicy).

use std::io::Read;
use std::time::Duration;

use ureq::http::{self, HeaderMap, StatusCode};
use ureq::{Agent, AsSendBody, Body, Proxy};

use crate::{Fault, InvalidTls, Proxies, Request, Tls};

pub struct ClientOptions {
    pub user_agent: String,
    pub connect_timeout: Duration,
    /// How long a server may neither send nor take anything.
    pub silence_timeout: Duration,
    pub tls: Tls,
    pub proxies: Proxies,
}

/// Its clones share their connections.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    proxies: Proxies,
}

/// An answer of any status, whose body has not been read yet.
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Body,
}

impl Client {
    pub fn new(options: ClientOptions) -> Result<Self, InvalidTls> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .max_redirects(0)
            .max_idle_connections_per_host(10)
            .user_agent(options.user_agent)
            .timeout_connect(Some(options.connect_timeout))
            .timeout_per_read(Some(options.silence_timeout))
            .timeout_per_write(Some(options.silence_timeout));
        Ok(Self { agent: crate::agent::agent(config.build(), &options.tls)?, proxies: options.proxies })
    }

    /// `timeout` limits the whole exchange, however much the server says.
    pub fn send(&self, request: &Request<'_>, timeout: Option<Duration>) -> Result<Response, Fault> {
        let has_body = !request.body.is_empty() || !matches!(request.method, "GET" | "HEAD" | "DELETE");
        let response = if has_body { self.run(request, request.body, timeout) } else { self.run(request, (), timeout) };
        let (head, body) = response?.into_parts();
        Ok(Response { status: head.status, headers: head.headers, body })
    }

    fn run(
        &self,
        request: &Request<'_>,
        body: impl AsSendBody,
        timeout: Option<Duration>,
    ) -> Result<http::Response<Body>, ureq::Error> {
        let mut builder = http::Request::builder().method(request.method).uri(&request.url);
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        let proxy = request.url.parse().ok().and_then(|url| self.proxies.for_url(&url));
        let proxy = proxy.map(|url| Proxy::new(&url)).transpose()?;
        self.agent.run(self.agent.configure_request(builder.body(body)?).proxy(proxy).timeout_global(timeout).build())
    }
}

impl Response {
    pub fn content_length(&self) -> Option<u64> {
        self.body.content_length()
    }

    /// Fails if the body has more than `limit` bytes.
    pub fn read_body(&mut self, limit: u64) -> Result<Vec<u8>, Fault> {
        Ok(self.body.with_config().limit(limit).read_to_vec()?)
    }

    /// The reader fails after `limit` bytes.
    pub fn into_reader(self, limit: u64) -> impl Read {
        self.body.into_with_config().limit(limit).reader()
    }
}
