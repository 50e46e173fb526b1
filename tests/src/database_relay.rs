//! A TCP relay in front of a database, for answers that get lost and replies that stall.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::proxy::eventually;

#[derive(Clone, Copy)]
pub enum Trouble {
    /// The server gets a request with these bytes, and the connection breaks before its answer.
    LoseAnswerTo(&'static [u8]),
    /// The server's bytes stop after this many.
    StallReplyAfter(usize),
    /// On the first connection that sends so many bytes, the rest never arrives, nor does its end.
    StallRequestAfter(usize),
}

pub struct Relay {
    pub port: u16,
    has_struck: Arc<AtomicBool>,
}

/// Copies until `goes_on` says no to a chunk, which is then not passed on.
fn pass(mut from: &TcpStream, mut to: &TcpStream, mut goes_on: impl FnMut(&[u8], usize) -> bool) -> bool {
    let (mut buffer, mut total) = (vec![0; 1 << 16], 0);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        total += length;
        if !goes_on(&buffer[..length], total) {
            return false;
        } else if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    to.shutdown(Shutdown::Both).ok();
    true
}

fn serve(client: &TcpStream, server: &TcpStream, trouble: Trouble, has_struck: &AtomicBool) {
    let loses_answer = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            pass(client, server, |chunk, total| match trouble {
                Trouble::LoseAnswerTo(bytes) => {
                    loses_answer.fetch_or(chunk.windows(bytes.len()).any(|part| part == bytes), SeqCst);
                    true
                }
                Trouble::StallRequestAfter(most) => total <= most || has_struck.swap(true, SeqCst),
                Trouble::StallReplyAfter(_) => true,
            })
        });
        let is_stalled = |total| matches!(trouble, Trouble::StallReplyAfter(most) if total > most);
        if !pass(server, client, |_, total| !loses_answer.load(SeqCst) && !is_stalled(total))
            && loses_answer.load(SeqCst)
        {
            client.shutdown(Shutdown::Both).ok();
        }
    });
}

impl Relay {
    pub fn to(port: u16, trouble: Trouble) -> Self {
        let (listener, has_struck) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<AtomicBool>::default());
        let relay = Self { port: listener.local_addr().unwrap().port(), has_struck: has_struck.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, has_struck) =
                    (TcpStream::connect(("127.0.0.1", port)).unwrap(), has_struck.clone());
                std::thread::spawn(move || serve(&client, &server, trouble, &has_struck));
            }
        });
        relay
    }

    pub fn await_stalled_request(&self) {
        eventually(|| self.has_struck.load(SeqCst).then_some(()));
    }
}
