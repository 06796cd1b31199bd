//! Trusts a server whose own certificate is in the `ca_bundle`, as OpenSSL does.
//!
//! rustls refuses what `openssl req -x509` makes: it is marked as a CA, and may name its host only as the common
//! name. ureq takes no verifier, so the connection is wrapped here.

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme, StreamOwned,
};
use ureq::tls::{Certificate, RootCerts};
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout,
    RustlsConnector, TcpConnector, Transport, TransportAdapter,
};

/// ureq's usual chain, with our link before its own TLS.
pub fn connector() -> impl Connector {
    ().chain(ConnectProxyConnector::default())
        .chain(TcpConnector::default())
        .chain(WithBundle)
        .chain(RustlsConnector::default())
}

#[derive(Debug)]
struct WithBundle;

impl<In: Transport> Connector<In> for WithBundle {
    type Out = Either<In, Encrypted>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(plain) = chained else { return Ok(None) };
        let tls = details.config.tls_config();
        let is_due = details.needs_tls() && !plain.is_tls() && !tls.disable_verification();
        let (true, RootCerts::Specific(bundle)) = (is_due, tls.root_certs()) else {
            return Ok(Some(Either::A(plain)));
        };
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(|_| ureq::Error::Tls("bad host name"))?;
        let mut connection = ClientConnection::new(Arc::new(config(bundle)?), name)?;
        let mut socket = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        connection.complete_io(&mut socket)?;
        let buffers =
            LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(Encrypted { buffers, stream: StreamOwned::new(connection, socket) })))
    }
}

fn config(bundle: &[Certificate]) -> Result<ClientConfig, ureq::Error> {
    let bundle: Vec<_> = bundle.iter().map(|it| CertificateDer::from(it.der().to_vec())).collect();
    let provider = super::cryptography();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(bundle.iter().cloned());
    let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
        .build()
        .map_err(|_| ureq::Error::Tls("the ca_bundle has no certificate"))?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { usual, bundle }))
        .with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    bundle: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verdict = self.usual.verify_server_cert(certificate, intermediates, name, ocsp, now);
        // Both faults are found only after the dates have passed. rustls does not export the first one's type.
        let is_excusable = match &verdict {
            Err(Error::InvalidCertificate(CertificateError::Other(fault))) => {
                format!("{fault:?}").contains("CaUsedAsEndEntity")
            }
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. })) => true,
            _ => false,
        };
        if !(is_excusable && self.bundle.iter().any(|it| it == certificate)) {
            return verdict;
        }
        match verify_server_name(&ParsedCertificate::try_from(certificate)?, name) {
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented, ..
            })) if presented.is_empty() && has_common_name(certificate, &name.to_str()) => {}
            named => named?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// A search of the subject's bytes will do, since the user has vouched for each of them.
fn has_common_name(certificate: &CertificateDer, host: &str) -> bool {
    let mut parsed = RootCertStore::empty();
    parsed.add_parsable_certificates([certificate.clone()]);
    parsed.roots.iter().flat_map(|it| it.subject.windows(7 + host.len())).any(|field| {
        // The object id 2.5.4.3, and the type and length of a string.
        matches!(field, [6, 3, 0x55, 4, 3, _, length, name @ ..]
            if usize::from(*length) == host.len() && name.eq_ignore_ascii_case(host.as_bytes()))
    })
}

struct Encrypted {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("Encrypted").field(&self.stream.sock.inner()).finish()
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
