//! Plain HTTP through an HTTP proxy. ureq asks for a tunnel, which proxies such as Squid grant only to port 443. The
//! peers send the proxy the request itself, with the whole URL in its first line, and so does this.

use std::fmt;
use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::config::Config;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};
use ureq::{Error, ProxyProtocol};

#[derive(Debug)]
pub struct ForwardConnector;

impl Connector for ForwardConnector {
    type Out = Forwarding;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Self::Out>, Error> {
        let Some(proxy) = details.config.proxy() else { return Ok(None) };
        if details.needs_tls() || !matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) {
            return Ok(None);
        }
        let direct = Config::builder()
            .proxy(None)
            .timeout_per_read(details.config.timeout_per_read())
            .timeout_per_write(details.config.timeout_per_write())
            .build();
        let to_proxy = (details.run_connector)(&ConnectionDetails {
            uri: proxy.uri(),
            addrs: details.resolver.resolve(proxy.uri(), &direct, details.timeout)?,
            config: &direct,
            current_time: details.current_time.clone(),
            run_connector: details.run_connector.clone(),
            register_shutdown: details.register_shutdown.clone(),
            ..*details
        })?;
        let port = details.uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        let login = proxy.username().map(|user| format!("{user}:{}", proxy.password().unwrap_or_default()));
        let header = |login| format!("proxy-authorization: Basic {}\r\n", BASE64_STANDARD.encode(login));
        Ok(Some(Forwarding {
            buffers: LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size()),
            socket: TransportAdapter::new(to_proxy, details.current_time.clone()),
            origin: format!("http://{}{port}", details.uri.host().unwrap_or_default()),
            authorization: login.map(header).unwrap_or_default(),
            is_between_requests: true,
        }))
    }
}

pub struct Forwarding {
    buffers: LazyBuffers,
    socket: TransportAdapter,
    origin: String,
    /// A header line, or nothing.
    authorization: String,
    /// A request is sent whole before its answer is read, so what is written after a read starts the next.
    is_between_requests: bool,
}

impl Transport for Forwarding {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.socket.set_timeout(timeout);
        let output = &self.buffers.output()[..amount];
        if !std::mem::take(&mut self.is_between_requests) {
            return Ok(self.socket.write_all(output)?);
        }
        let after = |text: &[u8], end| text.iter().position(|byte| *byte == end).map_or(0, |at| at + 1);
        let (method, rest) = output.split_at(after(output, b' '));
        let (line, rest) = rest.split_at(after(rest, b'\n'));
        let request = [method, self.origin.as_bytes(), line, self.authorization.as_bytes(), rest].concat();
        Ok(self.socket.write_all(&request)?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.is_between_requests = true;
        self.socket.set_timeout(timeout);
        let length = self.socket.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(length);
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        self.socket.get_mut().is_open()
    }
}

/// Leaves out the proxy's password.
impl fmt::Debug for Forwarding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Forwarding")
    }
}
