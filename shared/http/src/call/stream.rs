//! An answer's body as it comes.

use bytes::Bytes;
use flate2::Crc;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use gristmill_connector_api::{Backoff, Error, ErrorKind, Result};
use gristmill_formats::RandomAccess;
use http::HeaderMap;
use reqwest::Response;

use super::{Call, Session};

pub struct Streamed<'a> {
    pub headers: HeaderMap,
    pub size: Option<u64>,
    pub body: BoxStream<'a, Result<Bytes>>,
}

/// The body of a call that may be repeated.
struct Resumable<'a> {
    session: &'a Session,
    call: &'a Call,
    response: Response,
    size: Option<u64>,
    /// How many bytes have been given, and their checksum.
    given: u64,
    checksum: Crc,
    breaks: u32,
}

impl Session {
    /// A body that breaks off is asked for again, and goes on from where it was.
    pub async fn stream<'a>(&'a self, call: &'a Call) -> Result<Streamed<'a>> {
        if !call.method.is_safe() {
            return self.stream_download(call).await;
        }
        let response = self.retrying(call, |response| std::future::ready(Ok(response))).await?;
        let (headers, size) = (response.headers().clone(), response.content_length());
        let body =
            Resumable { session: self, call, response, size, given: 0, checksum: Crc::new(), breaks: 0 };
        let body =
            stream::try_unfold(
                body,
                |mut body| async move { Ok(body.next().await?.map(|chunk| (chunk, body))) },
            );
        Ok(Streamed { headers, size, body: body.boxed() })
    }

    /// A server may hang up on a slow reader, so an answer that cannot be had again is taken whole.
    async fn stream_download(&self, call: &Call) -> Result<Streamed<'static>> {
        const STEP: u64 = 1 << 20;
        let download = std::sync::Arc::new(self.download(call).await?);
        let (headers, size) = (download.headers.clone(), download.size());
        let body = stream::iter((0..size).step_by(STEP as usize)).then(move |start| {
            let download = download.clone();
            tokio::task::spawn_blocking(move || download.read_at(start..start + STEP))
        });
        Ok(Streamed { headers, size: Some(size), body: body.err_into().and_then(std::future::ready).boxed() })
    }
}

impl Resumable<'_> {
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let chunk = match self.session.within(self.call.timeout, self.response.chunk()).await {
            Err(error) if error.retryable && self.breaks + 1 < Backoff::STORE.tries => self.resume().await?,
            chunk => chunk?,
        };
        if let Some(chunk) = &chunk {
            self.given += chunk.len() as u64;
            self.checksum.update(chunk);
        }
        Ok(chunk)
    }

    /// Gives the bytes that follow those given. Few servers have ranges, or say which version they
    /// send, so the new answer is read from its start and compared.
    async fn resume(&mut self) -> Result<Option<Bytes>> {
        self.breaks += 1;
        tokio::time::sleep(Backoff::STORE.pause(self.breaks)).await;
        let Self { session, call, given, size, .. } = *self;
        let expected = self.checksum.sum();
        let pass_over = |mut response: Response| async move {
            let (is_as_long, mut left, mut checksum) = (response.content_length() == size, given, Crc::new());
            let mut rest = Bytes::new();
            while left > 0
                && let Some(chunk) = session.within(call.timeout, response.chunk()).await?
            {
                rest = chunk;
                let known = rest.split_to(left.min(rest.len() as u64) as usize);
                left -= known.len() as u64;
                checksum.update(&known);
            }
            if !is_as_long || left > 0 || checksum.sum() != expected {
                let message = "The server's answer broke off, and was another when it was asked for again. Give the activity a 'retry'.";
                return Err(Error::user("SourceFileChanged", message).with_kind(ErrorKind::Changed));
            }
            Ok((response, rest))
        };
        let (response, rest) = session.retrying(call, pass_over).await?;
        self.response = response;
        Ok(Some(rest))
    }
}
