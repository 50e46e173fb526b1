//! Sends calls with an endpoint's credentials.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use base64::prelude::*;
use bytes::Bytes;
use futures::TryFutureExt;
use gristmill_connector_api::{Backoff, Connections, Context, Error, Result};
use gristmill_credentials::{Secret, network};
use http::{Method, StatusCode};
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use reqwest::{Client, Response};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::sync::Mutex;
use url::{Origin, Url};

use super::endpoint::SignIn;
use super::{Call, Endpoint, TIMEOUT, header, parse_url};
use crate::transport::{HttpClient, cannot_start, http_time, is_passing};

/// Shared, for its pool of connections and because loading the root certificates is slow.
static CLIENT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| network::client().build());

const MOST_REDIRECTS: usize = 10;
/// Of the body of a refusal, its error has this many bytes.
const QUOTED: usize = 2000;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// After a token could not be renewed.
const RENEWAL_PAUSE: Duration = Duration::from_secs(30);

/// OAuth's.
struct Token {
    header: String,
    renew_at: Instant,
    expires_at: Instant,
}

pub struct Session {
    endpoint: Endpoint,
    context: Context,
    origin: Origin,
    client: Client,
    http_client: HttpClient,
    /// The credentials that stay the same.
    headers: Vec<(String, String)>,
    token: Mutex<Option<Token>>,
}

fn identity(pfx: &str, password: &str) -> Option<reqwest::Identity> {
    let bytes = BASE64_STANDARD.decode(pfx.split_whitespace().collect::<String>()).ok()?;
    let store = KeyStore::from_pkcs12(&bytes, password, Pkcs12ImportPolicy::Relaxed).ok()?;
    let chain = store.private_key_chain()?.1;
    let block = |label: &str, der: &[u8]| {
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
    };
    let certificates: String =
        chain.certs().iter().map(|certificate| block("CERTIFICATE", certificate.as_der())).collect();
    reqwest::Identity::from_pem((block("PRIVATE KEY", chain.key().as_der()) + &certificates).as_bytes()).ok()
}

async fn text_of(secret: Option<&Secret>, context: &Context) -> Result<String> {
    let Some(secret) = secret else { return Ok(String::new()) };
    Ok(secret.resolve(&context.access).await?.expose_secret().to_owned())
}

impl Endpoint {
    pub async fn open(&self, context: &Context) -> Result<Session> {
        let (mut headers, mut own) = (Vec::new(), None);
        for (name, secret) in &self.headers {
            headers.push((name.clone(), text_of(Some(secret), context).await?));
        }
        match &self.sign_in {
            SignIn::Basic { user, password } => {
                let password = text_of(password.as_ref(), context).await?;
                headers.push((
                    "authorization".to_owned(),
                    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))),
                ));
            }
            SignIn::Certificate { pfx, password } => {
                let opened = identity(
                    &text_of(pfx.as_ref(), context).await?,
                    &text_of(password.as_ref(), context).await?,
                );
                let message = "The client certificate cannot be opened. It must be Base64 of a PFX file with its key; check its password too.";
                own = Some(
                    network::client().identity(opened.ok_or(Error::user("InvalidCertificate", message))?),
                );
            }
            _ => {}
        }
        if self.trusts_any_certificate {
            own = Some(own.unwrap_or_else(network::client).tls_danger_accept_invalid_certs(true));
        }
        // reqwest opens a second connection whenever the first is slow to return to its pool.
        if context.connections.is_limited() {
            own = Some(own.unwrap_or_else(network::client).pool_max_idle_per_host(0));
        }
        let client = match own {
            Some(builder) => builder.build().map_err(cannot_start)?,
            None => CLIENT.as_ref().map_err(cannot_start)?.clone(),
        };
        let origin = parse_url(&self.url)?.origin();
        Ok(Session {
            http_client: HttpClient::new(&origin.ascii_serialization(), Connections::new(None)),
            endpoint: self.clone(),
            context: context.clone(),
            origin,
            client,
            headers,
            token: Mutex::default(),
        })
    }
}

impl Session {
    /// One try. Any status but a redirect's is an answer.
    pub async fn send(&self, call: &Call) -> Result<Response> {
        self.follow(&mut call.clone()).await
    }

    /// After a 303 the server has acted on the call, which then becomes the GET of its result.
    async fn follow(&self, call: &mut Call) -> Result<Response> {
        let mut url = parse_url(&call.url)?;
        if !call.method.is_safe() {
            self.context.supervisor.permit_change().await;
        }
        for _ in 0..=MOST_REDIRECTS {
            // The definition's own headers may hold a key too.
            let own = match url.origin() == self.origin {
                true => [call.headers.clone(), self.credentials(&url).await?].concat(),
                false => {
                    self.context.access.check_url(&url)?;
                    call.headers.iter().filter(|(name, _)| is_harmless(name)).cloned().collect()
                }
            };
            let response = self.once(call, &url, own, call.method.is_safe()).await?;
            let status = response.status().as_u16();
            let Some(next) = location(&response).filter(|_| matches!(status, 301..=303 | 307 | 308)) else {
                return Ok(response);
            };
            if status < 307 && call.method != Method::GET {
                // Going on with a GET, as browsers do, would drop the body and then report success.
                if status != 303 {
                    return Ok(response);
                }
                (call.method, call.body, call.url) = (Method::GET, None, next.to_string());
            }
            url = parse_url(next.as_str())?;
        }
        Err(Error::user(
            "TooManyRedirects",
            format!(
                "{} redirects more than {MOST_REDIRECTS} times. Check the URL.",
                self.origin.ascii_serialization()
            ),
        ))
    }

    /// Unless the call `only_reads`, an error is retryable only if nothing was sent.
    async fn once(
        &self,
        call: &Call,
        url: &Url,
        headers: Vec<(String, String)>,
        only_reads: bool,
    ) -> Result<Response> {
        network::check_url(url)?;
        self.context.access.keep_headers(&headers);
        let mut request = reqwest::Request::new(call.method.clone(), url.clone());
        for (name, value) in headers.into_iter().chain(call.content_type()) {
            let (name, value) = header(&name, &value)?;
            request.headers_mut().insert(name, value);
        }
        // Some servers refuse a POST that does not say its length.
        let body = call.body.clone().or((call.method != Method::GET).then(Bytes::new));
        request.headers_mut().remove("content-length");
        request
            .headers_mut()
            .extend(body.as_ref().map(|body| (http::header::CONTENT_LENGTH, body.len().into())));
        *request.body_mut() = body.map(Into::into);
        let _connection = self.context.connections.acquire().await;
        let mut is_unsent = false;
        let sending = self.client.execute(request).inspect_err(|error| is_unsent = error.is_connect());
        let response = self.within(call.timeout, sending).await;
        let response = response
            .map_err(|error| if only_reads || is_unsent { error } else { unrepeated(call, error) })?;
        gristmill_telemetry::metrics::answered(response.status().as_u16());
        // A path or a query may hold a secret.
        let (address, status) = (url.origin().ascii_serialization(), response.status().as_u16());
        tracing::debug!(method = %call.method, address, status, "a server answered");
        self.http_client.has_answered();
        Ok(response)
    }

    pub(super) async fn within<T>(
        &self,
        limit: Duration,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T> {
        let silent = |_| {
            let message = format!(
                "{} was silent for {} seconds. If it needs longer, raise the request's timeout.",
                self.origin.ascii_serialization(),
                limit.as_secs()
            );
            Error::system("RequestTimedOut", message)
        };
        tokio::time::timeout(limit, step).await.map_err(silent)?.map_err(|error| {
            let is_connecting = error.is_connect();
            self.http_client.failure(&error.without_url(), is_connecting)
        })
    }

    /// The first `most` bytes of the body, or a few more.
    pub async fn read(&self, response: &mut Response, most: usize, timeout: Duration) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while body.len() <= most
            && let Some(chunk) = self.within(timeout, response.chunk()).await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// The answer if it is a success, and else an error that quotes it.
    pub async fn accepted(&self, mut response: Response) -> Result<Response> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.read(&mut response, 2 * QUOTED, Duration::from_secs(10)).await.unwrap_or_default();
        let said = self.context.access.redact(&String::from_utf8_lossy(&body));
        let remedy = match status.as_u16() {
            301 | 302 => " Use the URL that it redirects to.",
            401 | 403 => " Check the credentials.",
            404 => " Check the URL.",
            _ => "",
        };
        // A path may be a secret, as a chat channel's is.
        let origin = response.url().origin().ascii_serialization();
        let message =
            format!("{origin} answered {status}.{remedy} {}", &said[..said.floor_char_boundary(QUOTED)]);
        let error = if is_passing(status) { Error::transient } else { Error::user };
        Err(error(status.as_str().to_owned(), message.trim_end().to_owned()))
    }

    /// What `take` makes of the successful answer. The call is repeated where that can mend a
    /// failure, but one that may change something only while the server has not acted on it.
    pub async fn retrying<T, F: Future<Output = Result<T>>>(
        &self,
        call: &Call,
        take: impl Fn(Response) -> F,
    ) -> Result<T> {
        let latest = Mutex::new(call.clone());
        let once = || async {
            let mut call = latest.lock().await;
            let response = self.follow(&mut call).await?;
            let pause = retry_after(&response);
            // A gateway also answers 503 when it has lost a server that was at work, but names no time then.
            let is_refused = match response.status() {
                StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => true,
                status => status == StatusCode::SERVICE_UNAVAILABLE && pause.is_some(),
            };
            match self.accepted(response).and_then(&take).await {
                Err(error) if is_refused => {
                    tokio::time::sleep(pause.unwrap_or_default().min(LONGEST_PAUSE)).await;
                    Err(error)
                }
                Err(error) if !call.method.is_safe() => Err(unrepeated(&call, error)),
                taken => taken,
            }
        };
        Backoff::STORE.run(once).await
    }

    async fn credentials(&self, url: &Url) -> Result<Vec<(String, String)>> {
        let token = match &self.endpoint.sign_in {
            SignIn::Entra { identity, resource } => {
                let bearer = identity.bearer(&self.context.access).await?;
                bearer
                    .authorization(resource, &url.origin().ascii_serialization())
                    .await?
                    .expose_secret()
                    .to_owned()
            }
            SignIn::Client { token_url, form, secret } => {
                self.client_token(token_url, form, secret.as_ref()).await?
            }
            _ => return Ok(self.headers.clone()),
        };
        Ok([&self.headers[..], &[("authorization".to_owned(), token)]].concat())
    }

    async fn client_token(
        &self,
        url: &str,
        form: &[(&str, String)],
        secret: Option<&Secret>,
    ) -> Result<String> {
        let mut held = self.token.lock().await;
        if let Some(token) = held.as_ref().filter(|token| Instant::now() < token.renew_at) {
            return Ok(token.header.clone());
        }
        match (self.new_token(url, form, secret).await, held.as_mut()) {
            (Ok(token), _) => Ok(held.insert(token).header.clone()),
            (Err(error), Some(old)) if Instant::now() < old.expires_at => {
                tracing::debug!(code = error.code, "a token could not be renewed, and is still good");
                old.renew_at = old.expires_at.min(Instant::now() + RENEWAL_PAUSE);
                Ok(old.header.clone())
            }
            (Err(error), _) => Err(error),
        }
    }

    async fn new_token(&self, url: &str, form: &[(&str, String)], secret: Option<&Secret>) -> Result<Token> {
        let asked_at = Instant::now();
        let secret = text_of(secret, &self.context).await?;
        let body = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .append_pair("client_secret", &secret)
            .finish();
        let headers = vec![("content-type".to_owned(), "application/x-www-form-urlencoded".to_owned())];
        let call = Call {
            method: Method::POST,
            url: url.to_owned(),
            headers: headers.clone(),
            body: Some(body.into()),
            timeout: TIMEOUT,
        };
        let mut response = self.accepted(self.once(&call, &parse_url(url)?, headers, true).await?).await?;
        let answer: Value =
            serde_json::from_slice(&self.read(&mut response, 1 << 20, TIMEOUT).await?).unwrap_or_default();
        let missing =
            Error::user("AccessFailed", "The token endpoint gave no 'access_token'. Check 'tokenEndpoint'.");
        let header = format!("Bearer {}", answer["access_token"].as_str().ok_or(missing)?);
        let seconds: u32 = gristmill_expression::to_text(&answer["expires_in"]).parse().unwrap_or(300);
        let life = Duration::from_secs(seconds.into());
        Ok(Token { header, renew_at: asked_at + life / 2, expires_at: asked_at + life })
    }
}

/// For a failure after which the server may have acted on the call.
fn unrepeated(call: &Call, error: Error) -> Error {
    if !error.retryable {
        return error;
    }
    let message = format!(
        "{} The server may have acted on the {}, so it was not sent again. If that is harmless, give the activity a 'retry'.",
        error.message, call.method
    );
    Error { message, retryable: false, ..error }
}

fn is_harmless(header: &str) -> bool {
    ["accept", "content-type", "content-encoding", "user-agent"].contains(&header.to_lowercase().as_str())
}

pub fn location(response: &Response) -> Option<Url> {
    response.url().join(response.headers().get("location")?.to_str().ok()?).ok()
}

/// It is a number of seconds, or a time.
pub fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get("retry-after")?.to_str().ok()?.trim();
    let until = || jiff::Timestamp::now().duration_until(http_time(text)?).try_into().ok();
    text.parse().ok().map(Duration::from_secs).or_else(until)
}
