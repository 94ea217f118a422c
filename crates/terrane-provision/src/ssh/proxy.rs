//! The TCP connection to the first SSH host: direct, or through an HTTP or SOCKS proxy.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_socks::tcp::Socks5Stream;

use super::settings::{Address, Proxy};

const LONGEST_RESPONSE: usize = 16 << 10;

pub async fn dial(target: &Address, proxy: Option<&Proxy>) -> io::Result<TcpStream> {
    let first = proxy.map_or(target, |proxy| &proxy.address);
    let stream = TcpStream::connect((first.host.as_str(), first.port)).await?;
    stream.set_nodelay(true)?;
    let Some(proxy) = proxy else { return Ok(stream) };
    let destination = (target.host.as_str(), target.port);
    let tunnel = match (proxy.socks, &proxy.credentials) {
        (false, credentials) => return http_tunnel(stream, target, credentials.as_ref()).await,
        (true, None) => Socks5Stream::connect_with_socket(stream, destination).await,
        (true, Some((user, password))) => {
            Socks5Stream::connect_with_password_and_socket(stream, destination, user, password).await
        }
    };
    tunnel.map(Socks5Stream::into_inner).map_err(|error| io::Error::other(format!("the proxy refused: {error}")))
}

async fn http_tunnel(
    mut stream: TcpStream,
    target: &Address,
    credentials: Option<&(String, String)>,
) -> io::Result<TcpStream> {
    let login = credentials.map(|(user, password)| BASE64_STANDARD.encode(format!("{user}:{password}")));
    let login = login.map(|login| format!("Proxy-Authorization: Basic {login}\r\n")).unwrap_or_default();
    stream.write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n").as_bytes()).await?;
    // A byte at a time, because the SSH server's greeting follows at once and must stay in the stream.
    let mut response = Vec::new();
    while !response.ends_with(b"\r\n\r\n") && response.len() < LONGEST_RESPONSE {
        response.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&response).split(' ').nth(1).and_then(|status| status.parse::<u16>().ok()) {
        Some(200..300) => Ok(stream),
        Some(status) => Err(io::Error::other(format!("the proxy answered with status {status}"))),
        None => Err(io::Error::other("the proxy does not speak HTTP")),
    }
}
