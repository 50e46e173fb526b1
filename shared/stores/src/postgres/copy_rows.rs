//! The rows of a binary COPY.
//!
//! The driver's own reader allocates a list of ranges for each row, which takes a tenth of a copy's time.

use bytes::Bytes;
use futures::{Stream, StreamExt};
use gristmill_connector_api::{Error, Result};
use tokio_postgres::CopyOutStream;

use super::encode::{HEADER, TRAILER};
use super::session::failure;

/// The server sends one row in each message. The first also has the header, and the last is the trailer.
pub(super) fn rows(reply: CopyOutStream) -> impl Stream<Item = Result<Bytes>> {
    let mut is_first = true;
    reply.filter_map(move |message| {
        let row = message.map_err(failure).and_then(|message| match std::mem::take(&mut is_first) {
            true if message.starts_with(HEADER) => Ok(message.slice(HEADER.len()..)),
            true => Err(malformed()),
            false => Ok(message),
        });
        std::future::ready(Some(row).filter(|row| !row.as_ref().is_ok_and(|row| row == TRAILER)))
    })
}

#[cold]
fn malformed() -> Error {
    Error::system("InvalidResponse", "The server's answer is not in the binary format of COPY.")
}

/// The fields of one row, in their order.
pub(super) struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn of(row: &'a [u8], count: usize) -> Result<Self> {
        match row.split_first_chunk() {
            Some((stated, rest)) if usize::from(u16::from_be_bytes(*stated)) == count => Ok(Self(rest)),
            _ => Err(malformed()),
        }
    }

    /// `None` is null.
    #[inline]
    pub fn take(&mut self) -> Result<Option<&'a [u8]>> {
        let (length, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let (value, rest) = rest.split_at_checked(length.unwrap_or(0)).ok_or_else(malformed)?;
        self.0 = rest;
        Ok(length.map(|_| value))
    }
}

#[test]
fn a_field_is_null_empty_or_whole() {
    let row = b"\0\x04\xff\xff\xff\xff\0\0\0\0\0\0\0\x02ab\0\0\0\x09cut";
    let mut fields = Fields::of(row, 4).unwrap();
    assert_eq!([(); 3].map(|()| fields.take().unwrap()), [None, Some(&b""[..]), Some(b"ab")]);
    assert!(fields.take().is_err() && Fields::of(row, 3).is_err());
}
