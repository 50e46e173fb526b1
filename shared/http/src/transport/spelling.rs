//! The letter case of headers' names, which Azure keeps for metadata.
//!
//! hyper notes how an answer spelt its names, and spells a request that has such a note likewise.
//! The note can be neither made nor read from outside, so both take an exchange in memory.

use bytes::Bytes;
use gristmill_connector_api::{Error, Result};
use http::Extensions;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tower::BoxError;

use super::Reply;
use super::connection::Connection;

/// The names that `request` is sent with, and the reply that has the header `lines`.
async fn exchange(request: http::Request<Bytes>, lines: &str) -> Result<(Vec<String>, Reply)> {
    let (near, far) = tokio::io::duplex(16 << 10);
    let (mut far, mut names) = (BufReader::new(far), Vec::new());
    let answering = async {
        let mut line = Vec::new();
        while far.read_until(b'\n', &mut line).await? > "\r\n".len() {
            names.extend(String::from_utf8_lossy(&line).split_once(':').map(|(name, _)| name.to_owned()));
            line.clear();
        }
        Ok::<_, BoxError>(far.write_all(format!("HTTP/1.1 204 \r\n{lines}\r\n").as_bytes()).await?)
    };
    let asking = async { Connection::over(TokioIo::new(near)).await?.exchange(request).await };
    let (reply, ()) = futures::try_join!(asking, answering).map_err(|cause| {
        Error::system("InternalError", format!("A header cannot be spelt: {cause}. Please report it."))
    })?;
    Ok((names, reply))
}

/// What a request needs in order to be sent with these names in their own letter case.
pub async fn spelt(names: &[&str]) -> Result<Extensions> {
    let lines: String = names.iter().flat_map(|name| [name, ": \r\n"]).collect();
    Ok(exchange(http::Request::default(), &lines).await?.1.extensions)
}

impl Reply {
    /// The rest of each header's name that starts with `prefix`, as the server spelt it.
    pub async fn names_after(&self, prefix: &str) -> Result<Vec<String>> {
        let mut request = http::Request::<Bytes>::default();
        request.extensions_mut().clone_from(&self.extensions);
        for name in self.headers.keys().filter(|name| name.as_str().starts_with(prefix)) {
            request.headers_mut().insert(name, 0.into());
        }
        let rest = |name: &String| {
            let (start, rest) = name.split_at_checked(prefix.len())?;
            start.eq_ignore_ascii_case(prefix).then(|| rest.to_owned())
        };
        Ok(exchange(request, "").await?.0.iter().filter_map(rest).collect())
    }
}

#[tokio::test]
async fn names_are_sent_and_read_in_their_own_case() {
    let (_, reply) = exchange(http::Request::default(), "X-Meta-aB_c: 1\r\nOther: 2\r\n").await.unwrap();
    assert_eq!(reply.names_after("x-meta-").await.unwrap(), ["aB_c"]);
    let mut request = http::Request::builder().header("x-meta-ab", "1").body(Bytes::new()).unwrap();
    *request.extensions_mut() = spelt(&["x-meta-Ab"]).await.unwrap();
    assert!(exchange(request, "").await.unwrap().0.contains(&"x-meta-Ab".to_owned()));
}
