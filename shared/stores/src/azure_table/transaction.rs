//! A transaction's request and reply, which are multipart texts.
//!
//! The library's would take most of a copy's time, since it parses and prints a URL for each entity.

use std::io::Write;

use gristmill_connector_api::{Error, Result};
use http::StatusCode;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::encode::Entity;

/// No line of a part can be taken for a boundary, since an entity's JSON is one line.
pub(super) const CONTENT_TYPE: &str = "multipart/mixed; boundary=batch_a1e9d677-b28b-435e-a89e-87e6a768a431";
const BATCH: &str = "--batch_a1e9d677-b28b-435e-a89e-87e6a768a431";
const CHANGES: &str = "changeset_8a28b620-b4bb-458c-a177-0959fb14c977";

const NOT_IN_A_SEGMENT: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'/')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// A key as it stands between apostrophes in a URL.
fn push_key(key: &str, body: &mut Vec<u8>) {
    for byte in utf8_percent_encode(key, NOT_IN_A_SEGMENT).flat_map(str::bytes) {
        body.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'\'')));
    }
}

/// It inserts the entities into the table at `url`, or else replaces or merges them.
pub(super) fn body(url: &str, table: &str, entities: &[Entity], replace: bool) -> Vec<u8> {
    let (method, table) =
        (if replace { "PUT" } else { "MERGE" }, utf8_percent_encode(table, NOT_IN_A_SEGMENT));
    let start = format!(
        "--{CHANGES}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n{method} {url}/{table}(PartitionKey='"
    );
    let mut body =
        Vec::with_capacity(entities.iter().map(|entity| entity.json.len() + start.len() + 200).sum());
    write!(body, "{BATCH}\r\nContent-Type: multipart/mixed; boundary={CHANGES}\r\n\r\n").ok();
    for entity in entities {
        body.extend_from_slice(start.as_bytes());
        push_key(&entity.partition_key, &mut body);
        body.extend_from_slice(b"',RowKey='");
        push_key(&entity.row_key, &mut body);
        body.extend_from_slice(
            b"') HTTP/1.1\r\naccept: application/json;odata=minimalmetadata\r\ncontent-type: application/json\r\n\r\n",
        );
        body.extend_from_slice(&entity.json);
        body.extend_from_slice(b"\r\n");
    }
    write!(body, "--{CHANGES}--\r\n{BATCH}--\r\n").ok();
    body
}

/// A failed request.
pub(super) struct Refusal {
    pub error: Error,
    /// The operation whose entity the service would not take.
    pub entity: Option<usize>,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, entity: None }
    }
}

/// A failed transaction is still a 202, with the failure in one of its parts.
pub(super) fn check(
    reply: &[u8],
    entities: usize,
    failure: impl Fn(StatusCode, &str) -> Error,
) -> Result<(), Refusal> {
    const START: &[u8] = b"\nHTTP/1.1 ";
    let mut confirmed = 0;
    for part in memchr::memmem::find_iter(reply, START).map(|at| &reply[at + START.len()..]) {
        let Some(status) = part.get(..3).and_then(|code| StatusCode::from_bytes(code).ok()) else { break };
        if !status.is_success() {
            let part = String::from_utf8_lossy(part);
            let index =
                part.split_once("\"value\":\"").and_then(|(_, rest)| rest.split_once(':')?.0.parse().ok());
            let entity = index.filter(|_| [400, 413].contains(&status.as_u16()));
            return Err(Refusal { error: failure(status, &part), entity });
        }
        confirmed += 1;
    }
    let unconfirmed =
        || Error::transient("InvalidResponse", "The Table service did not confirm a whole transaction.");
    (confirmed == entities).then_some(()).ok_or_else(|| unconfirmed().into())
}

#[test]
fn a_key_stays_within_its_apostrophes() {
    let mut body = Vec::new();
    push_key("o'é 1%\r\n", &mut body);
    assert_eq!(body, b"o''%C3%A9%201%25%0D%0A");
}
