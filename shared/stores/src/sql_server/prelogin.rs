//! Asks a server whether it has TLS at all. tiberius starts a handshake even after a server has said
//! that it has none, and keeps that answer to itself.

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// From MS-TDS 2.2.6.5.
const ENCRYPTION: u8 = 1;
const NOT_SUPPORTED: u8 = 2;
const TERMINATOR: u8 = 0xff;

/// A packet's header, the places of the version and of the encryption, a version, and ENCRYPT_OFF.
const REQUEST: [u8; 26] =
    [0x12, 1, 0, 26, 0, 0, 1, 0, 0, 0, 11, 0, 6, ENCRYPTION, 0, 17, 0, 1, TERMINATOR, 9, 0, 0, 0, 0, 0, 0];

pub(super) async fn lacks_tls(mut socket: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<bool> {
    let mut header = [0; 8];
    socket.write_all(&REQUEST).await?;
    socket.read_exact(&mut header).await?;
    let mut reply =
        vec![0; usize::from(u16::from_be_bytes([header[2], header[3]])).saturating_sub(header.len())];
    socket.read_exact(&mut reply).await?;
    let mut options = reply.as_chunks::<5>().0.iter().take_while(|option| option[0] != TERMINATOR);
    let place = options
        .find(|option| option[0] == ENCRYPTION)
        .map(|option| u16::from_be_bytes([option[1], option[2]]));
    Ok(place.and_then(|place| reply.get(usize::from(place))) == Some(&NOT_SUPPORTED))
}
