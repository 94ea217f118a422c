//! `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, with the meaning that the peers give them.

use std::net::IpAddr;

use url::Url;

/// Settings that take the place of the variables.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    pub exempt: Option<String>,
}

impl Proxies {
    /// The proxy's address, if requests for the URL go through one.
    pub fn for_url(&self, url: &Url) -> Option<String> {
        let setting = |own: &Option<String>, name: &str| {
            let variables = [name.to_uppercase(), name.to_owned()].map(|name| std::env::var(name).ok());
            [own.clone()].into_iter().chain(variables).flatten().find(|value| !value.is_empty())
        };
        let proxy = match url.scheme() {
            "https" => setting(&self.https, "https_proxy"),
            _ => setting(&self.http, "http_proxy"),
        }?;
        if is_exempt(url, &setting(&self.exempt, "no_proxy").unwrap_or_default()) {
            return None;
        }
        // The peers leave a name to the proxy, whose network may be the only one that knows it.
        match proxy.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("socks5") => Some(format!("socks5h://{rest}")),
            _ => Some(proxy),
        }
    }
}

/// Addresses on this machine or its own link, where a cloud keeps its credentials, mean nothing to a proxy.
fn is_exempt(url: &Url, exempt: &str) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let covers = |entry: &str| match (entry.parse::<ipnet::IpNet>(), entry.strip_suffix(&port).unwrap_or(entry)) {
        (Ok(network), _) => address.is_some_and(|address| network.contains(&address)),
        (_, "*") => true,
        (_, name) => host == name || host.ends_with(&format!(".{}", name.trim_start_matches(['*', '.']))),
    };
    host == "localhost"
        || address.is_some_and(|ip| ip.is_loopback() || matches!(ip, IpAddr::V4(ip) if ip.is_link_local()))
        || exempt.to_lowercase().split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_domains_ports_and_networks() {
        let exempt = |url: &str| is_exempt(&url.parse().unwrap(), "a.test, .b.test,c.test:8443,192.0.2.0/24");
        let direct =
            ["https://a.test", "https://x.a.test", "https://x.b.test", "https://c.test:8443", "http://192.0.2.7"];
        assert!(direct.into_iter().chain(["http://localhost:1", "http://[::1]"]).all(exempt));
        assert!(
            !["https://xa.test", "https://b.test", "https://c.test", "http://198.51.100.7"].into_iter().any(exempt)
        );
    }
}
