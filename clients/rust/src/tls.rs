//! The TLS configuration that `tls_ca` stands for.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};

use crate::{Error, Result};

pub(crate) fn trusting(ca: String) -> Result<Arc<ClientConfig>> {
    let unusable = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot use the TLS authorities of {ca:?}: {why}"))
    };
    let certificates = if ca == "system" {
        rustls_native_certs::load_native_certs().certs
    } else {
        CertificateDer::pem_file_iter(&ca).and_then(Iterator::collect).map_err(|e| unusable(&e))?
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err(unusable(&"it has no certificate in PEM"));
    }
    let config = ClientConfig::builder_with_provider(provider()?)
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable(&error))?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()))
}

fn provider() -> Result<Arc<CryptoProvider>> {
    if let Some(installed) = CryptoProvider::get_default() {
        return Ok(installed.clone());
    }
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if graviola::util::is_cpu_supported() {
        return Ok(Arc::new(rustls_graviola::default_provider()));
    }
    Err(Error::invalid(
        "the built-in cryptography does not run on this processor: install a default rustls \
         CryptoProvider, or give `tls_config`",
    ))
}
