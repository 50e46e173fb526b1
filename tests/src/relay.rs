//! Passes TCP connections on to a loopback server, and counts how many are open at once.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

pub struct Relay {
    pub address: String,
    upstream: String,
    peak: Arc<AtomicUsize>,
}

fn is_open(client: &TcpStream) -> bool {
    client.peek(&mut [0]).map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |count| count > 0)
}

fn pass_on(mut from: TcpStream, mut to: TcpStream) {
    while std::io::copy(&mut from, &mut to).is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {}
    to.shutdown(Shutdown::Both).ok();
}

impl Relay {
    /// `url` is the server's.
    pub fn to(url: &str) -> Self {
        Self::start(url, false)
    }

    /// As an HTTP proxy, which takes any `CONNECT` to that server.
    pub fn tunnel_to(url: &str) -> Self {
        Self::start(url, true)
    }

    fn start(url: &str, tunnels: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (upstream, peak) = (url.split('/').nth(2).unwrap().to_owned(), Arc::<AtomicUsize>::default());
        let relay = Self {
            address: listener.local_addr().unwrap().to_string(),
            upstream: upstream.clone(),
            peak: peak.clone(),
        };
        std::thread::spawn(move || {
            let mut clients = Vec::new();
            for mut client in listener.incoming().flatten() {
                if tunnels {
                    let mut head = Vec::new();
                    while !head.ends_with(b"\r\n\r\n") {
                        head.push(0);
                        client.read_exact(head.last_mut().map(std::slice::from_mut).unwrap()).unwrap();
                    }
                    assert!(head.starts_with(format!("CONNECT {upstream} ").as_bytes()));
                    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                }
                // On loopback, an earlier connection's end has arrived before a later one's start.
                clients.retain(is_open);
                peak.fetch_max(clients.len() + 1, SeqCst);
                client.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
                let server = TcpStream::connect(&upstream).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    std::thread::spawn(move || pass_on(from, to));
                }
                clients.push(client);
            }
        });
        relay
    }

    /// `text` with this in the server's place.
    pub fn instead_in(&self, text: &str) -> String {
        text.replace(&self.upstream, &self.address)
    }

    pub fn peak(&self) -> usize {
        self.peak.load(SeqCst)
    }
}
