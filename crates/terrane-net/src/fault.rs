//! Why a request got no whole answer.

use std::io;

use ureq::Error;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Fault(#[from] Error);

#[derive(Debug)]
pub enum FaultKind {
    /// TLS refused the connection, for the reason given in words.
    Tls(String),
    BadAddress,
    BadHeader,
    BadProxyAddress,
    /// There is no such host, or nothing listens there.
    NoConnection,
    /// The connection failed, for the reason that the system gives.
    Io(String),
    /// The server said nothing for too long.
    Silence,
    Other,
}

impl Fault {
    pub fn kind(&self) -> FaultKind {
        match &self.0 {
            Error::Io(cause) => tls_refusal(cause).map_or_else(|| FaultKind::Io(cause.to_string()), FaultKind::Tls),
            Error::BadUri(_) => FaultKind::BadAddress,
            Error::Http(_) => FaultKind::BadHeader,
            Error::InvalidProxyUrl => FaultKind::BadProxyAddress,
            Error::HostNotFound | Error::ConnectionFailed => FaultKind::NoConnection,
            Error::Timeout(_) => FaultKind::Silence,
            _ => FaultKind::Other,
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self(error.into())
    }
}

fn tls_refusal(cause: &io::Error) -> Option<String> {
    use rustls::CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext, UnknownIssuer};
    Some(match cause.get_ref()?.downcast_ref::<rustls::Error>()? {
        rustls::Error::InvalidCertificate(UnknownIssuer) => {
            "its certificate is from no authority that is trusted".into()
        }
        rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => "its certificate has expired".into(),
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "its certificate does not have this host among its subject alternative names".into()
        }
        other => other.to_string(),
    })
}
