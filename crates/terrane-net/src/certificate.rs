//! Certificates that `openssl` makes by default, that the peers accept, and that rustls refuses for their form alone:
//! one of version 1, and a server's that is marked as an authority's.
//!
//! Such a certificate passes if it is itself trusted, or a trusted authority has signed it directly.

use std::time::Duration;

use rustls::CertificateError;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate as Parsed, Version};

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

pub struct Certificate<'a> {
    der: &'a CertificateDer<'a>,
    parsed: Parsed,
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a CertificateDer<'a>) -> Option<Self> {
        Some(Self { der, parsed: Parsed::from_der(der).ok()? })
    }

    pub fn is_version_1(&self) -> bool {
        self.parsed.tbs_certificate.version == Version::V1
    }

    pub fn is_authority(&self) -> bool {
        matches!(self.parsed.tbs_certificate.get::<BasicConstraints>(), Ok(Some((_, constraints))) if constraints.ca)
    }

    /// In DER form.
    pub fn public_key(&self) -> Vec<u8> {
        self.parsed.tbs_certificate.subject_public_key_info.to_der().unwrap_or_default()
    }

    /// Everything but the server's name.
    pub fn check(
        &self,
        roots: &[CertificateDer],
        algorithms: &[Algorithm],
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let vouches = |root: &CertificateDer| {
            root == self.der || Certificate::parse(root).is_some_and(|root| root.has_issued(self, algorithms, now))
        };
        if !roots.iter().any(vouches) {
            return Err(CertificateError::UnknownIssuer);
        }
        self.check_dates(now)?;
        let understood = [BasicConstraints::OID, ExtendedKeyUsage::OID, KeyUsage::OID, SubjectAltName::OID];
        if self.extensions().any(|extension| extension.critical && !understood.contains(&extension.extn_id)) {
            return Err(CertificateError::UnhandledCriticalExtension);
        }
        match self.parsed.tbs_certificate.get::<ExtendedKeyUsage>() {
            Ok(None) => Ok(()),
            Ok(Some((_, uses))) if uses.0.contains(&ID_KP_SERVER_AUTH) || uses.0.contains(&ANY_EXTENDED_KEY_USAGE) => {
                Ok(())
            }
            _ => Err(CertificateError::InvalidPurpose),
        }
    }

    fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        let (validity, now) = (&self.parsed.tbs_certificate.validity, Duration::from_secs(now.as_secs()));
        if now < validity.not_before.to_unix_duration() {
            return Err(CertificateError::NotValidYet);
        }
        if now > validity.not_after.to_unix_duration() {
            return Err(CertificateError::Expired);
        }
        Ok(())
    }

    fn has_issued(&self, other: &Certificate, algorithms: &[Algorithm], now: UnixTime) -> bool {
        let Parsed { tbs_certificate: content, signature_algorithm, signature } = &other.parsed;
        // Constraints on names are not evaluated here, so an authority that has them vouches for nothing.
        let is_constrained = self.extensions().any(|extension| extension.extn_id == NameConstraints::OID);
        let may_issue =
            (self.is_authority() || self.is_version_1()) && !is_constrained && self.check_dates(now).is_ok();
        if !may_issue || content.issuer != self.parsed.tbs_certificate.subject {
            return false;
        }
        let named = identifier(signature_algorithm);
        let algorithms: Vec<_> = algorithms.iter().copied().filter(|it| *it.signature_alg_id() == *named).collect();
        content.to_der().is_ok_and(|message| self.has_signed(&message, signature.raw_bytes(), &algorithms))
    }

    /// Whether its key made the signature, by one of the algorithms.
    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithms: &[Algorithm]) -> bool {
        let key = &self.parsed.tbs_certificate.subject_public_key_info;
        let kind = identifier(&key.algorithm);
        let mut fitting = algorithms.iter().filter(|algorithm| *algorithm.public_key_alg_id() == *kind);
        fitting
            .any(|algorithm| algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok())
    }

    fn extensions(&self) -> impl Iterator<Item = &Extension> {
        self.parsed.tbs_certificate.extensions.iter().flatten()
    }
}

/// As rustls names an algorithm: in DER, without the outer tag and length.
fn identifier(algorithm: &AlgorithmIdentifierOwned) -> Vec<u8> {
    let mut bytes = Vec::new();
    algorithm.encode_value(&mut bytes).map(|()| bytes).unwrap_or_default()
}
