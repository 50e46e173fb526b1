//! One HTTP/1.1 connection to a store. reqwest can neither bound the connections that are open,
//! nor keep the letter case of a header's name.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Fuse};
use gristmill_credentials::network;
use http::header::{ACCEPT, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Uri};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::ClientConfig;
use rustls_platform_verifier::BuilderVerifierExt;
use tower::{BoxError, Service, ServiceExt};

use super::Reply;

/// Each pair of metadata is a header, and Azure takes 8 KiB of them.
const MOST_HEADERS: usize = 3000;
const KEEPALIVE: Duration = Duration::from_secs(15);

static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_system);

/// Shared, because loading the root certificates is slow.
static TLS: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> = LazyLock::new(|| {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_platform_verifier()?.with_no_client_auth()))
});

type Opening = BoxFuture<'static, Result<Connection, BoxError>>;

/// It has no task of its own, so its socket is closed by the time that it has been dropped.
pub(super) struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// Moves the bytes while it is polled, and ends when the socket does.
    driver: Fuse<BoxFuture<'static, ()>>,
    /// Set where requests go to a proxy as they are, rather than through a tunnel.
    proxy: Option<Intercept>,
}

impl Connection {
    pub async fn open(target: &Uri) -> Result<Self, BoxError> {
        let opening = Self::route(target, TLS.clone()?);
        tokio::time::timeout(network::CONNECT_TIMEOUT, opening).await.map_err(|_| "connecting timed out")?
    }

    fn route(target: &Uri, tls: Arc<ClientConfig>) -> Opening {
        let resolve = |name: Name| async move { network::resolve(name.as_str()).await.map(Vec::into_iter) };
        let mut tcp = HttpConnector::new_with_resolver(tower::service_fn(resolve));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        // It is divided among a host's addresses.
        tcp.set_connect_timeout(Some(network::CONNECT_TIMEOUT));
        let direct = HttpsConnector::from((tcp, tls.clone()));
        match PROXIES.intercept(target) {
            None => Self::through(direct, target.clone(), None),
            Some(proxy) if target.scheme_str() == Some("http") => {
                Self::through(direct, proxy.uri().clone(), Some(proxy))
            }
            Some(proxy) => {
                let tunnel = Tunnel::new(proxy.uri().clone(), direct);
                let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
                Self::through(HttpsConnector::from((tunnel, tls)), target.clone(), None)
            }
        }
    }

    fn through<C>(connector: C, address: Uri, proxy: Option<Intercept>) -> Opening
    where
        C: Service<Uri, Error = BoxError, Future: Send, Response: Read + Write + Send + Unpin>
            + Send
            + 'static,
    {
        Box::pin(async { Ok(Self { proxy, ..Self::over(connector.oneshot(address).await?).await? }) })
    }

    pub async fn over(stream: impl Read + Write + Send + Unpin + 'static) -> Result<Self, BoxError> {
        let (sender, driver) =
            Builder::new().preserve_header_case(true).max_headers(MOST_HEADERS).handshake(stream).await?;
        // The request that an error concerns gets it too.
        Ok(Self { sender, driver: driver.map(drop).boxed().fuse(), proxy: None })
    }

    /// Whether it is still open, and done with its last request.
    pub fn is_ready(&mut self) -> bool {
        tokio::task::unconstrained(&mut self.driver).now_or_never().is_none() && self.sender.is_ready()
    }

    pub async fn exchange(&mut self, request: http::Request<Bytes>) -> Result<Reply, BoxError> {
        let (mut head, body) = request.into_parts();
        let host = head.uri.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        head.headers.entry(HOST).or_insert(host.unwrap_or_default().parse()?);
        head.headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        head.headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(network::USER_AGENT));
        match &self.proxy {
            Some(proxy) => {
                head.headers.extend(proxy.basic_auth().map(|own| (PROXY_AUTHORIZATION, own.clone())))
            }
            None => head.uri = head.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default(),
        }
        let mut exchanging = std::pin::pin!(async {
            self.sender.ready().await?;
            let response = self.sender.send_request(http::Request::from_parts(head, Full::new(body))).await?;
            let (http::response::Parts { status, headers, extensions, .. }, body) = response.into_parts();
            Ok(Reply { status, headers, extensions, body: body.collect().await?.to_bytes() })
        });
        tokio::select! {
            biased;
            reply = &mut exchanging => reply,
            () = &mut self.driver => exchanging.await,
        }
    }
}
