//! A TCP proxy that puts a bad network between a program and a real server.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use memchr::memmem;

use crate::{free_port, loopback};

/// Passes everything until told otherwise. Bytes that it holds back are delivered by [`Proxy::heal`],
/// even if their sender has given up, as a real network may do.
pub struct Proxy {
    address: SocketAddr,
    network: Arc<Network>,
}

#[derive(Default)]
struct Network {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    faults: Faults,
    links: Vec<Weak<Link>>,
    closed: bool,
}

#[derive(Default)]
struct Faults {
    refusing: bool,
    silent: bool,
    delay: Duration,
    strand_at: Option<Vec<u8>>,
    rewrites: Vec<(Vec<u8>, Vec<u8>)>,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    stranded: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Reply,
}

impl Proxy {
    pub fn to(server: SocketAddr) -> Result<Self> {
        let address = loopback(free_port()?);
        let listener = TcpListener::bind(address)?;
        let network = Arc::<Network>::default();
        let accepting = Arc::clone(&network);
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !accepting.state().closed) {
                // Where the server is down, the client sees its connection closed.
                let _ = accepting.connect(client, server);
            }
        });
        Ok(Self { address, network })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes every connection, and each new one at once: the server is down.
    pub fn refuse(&self) {
        self.change(|state| {
            state.faults.refusing = true;
            state.links().for_each(|link| link.close());
        });
    }

    /// Connections stay open and new ones are accepted, but nothing passes.
    pub fn silence(&self) {
        self.change(|state| state.faults.silent = true);
    }

    /// The connections open now go silent. New ones work.
    pub fn strand(&self) {
        self.change(|state| state.links().for_each(|link| link.stranded.store(true, Ordering::SeqCst)));
    }

    /// The next connection to send `bytes` goes silent just before the server would see them.
    pub fn strand_at(&self, bytes: &[u8]) {
        self.change(|state| state.faults.strand_at = Some(bytes.to_vec()));
    }

    pub fn has_stranded(&self) -> bool {
        self.network.state().links().any(|link| link.stranded.load(Ordering::SeqCst))
    }

    /// Everything arrives this much later, each way.
    pub fn delay(&self, delay: Duration) {
        self.change(|state| state.faults.delay = delay);
    }

    /// Replaces `from` with `to`, which is as long, wherever it arrives whole in a request.
    pub fn rewrite(&self, from: &[u8], to: &[u8]) {
        assert_eq!(from.len(), to.len(), "a rewrite must keep the request's length");
        self.change(|state| state.faults.rewrites.push((from.to_vec(), to.to_vec())));
    }

    /// Ends every fault.
    pub fn heal(&self) {
        self.change(|state| {
            state.faults = Faults::default();
            state.links().for_each(|link| link.stranded.store(false, Ordering::SeqCst));
        });
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.network.state());
        self.network.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.refuse();
        self.change(|state| state.closed = true);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

impl State {
    fn links(&self) -> impl Iterator<Item = Arc<Link>> {
        self.links.iter().filter_map(Weak::upgrade)
    }
}

impl Link {
    fn ends(&self, direction: Direction) -> (&TcpStream, &TcpStream) {
        match direction {
            Direction::Request => (&self.client, &self.server),
            Direction::Reply => (&self.server, &self.client),
        }
    }

    fn close(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

impl Network {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn connect(self: &Arc<Self>, client: TcpStream, server: SocketAddr) -> io::Result<()> {
        let mut state = self.state();
        if state.faults.refusing {
            return Ok(());
        }
        let server = TcpStream::connect(server)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let link = Arc::new(Link { client, server, stranded: AtomicBool::new(false) });
        state.links.retain(|link| link.strong_count() > 0);
        state.links.push(Arc::downgrade(&link));
        for direction in [Direction::Request, Direction::Reply] {
            let (network, link) = (Arc::clone(self), Arc::clone(&link));
            thread::spawn(move || network.carry(&link, direction));
        }
        Ok(())
    }

    /// Reads and writes on separate threads, so that held bytes survive their sender's reset.
    fn carry(&self, link: &Link, direction: Direction) {
        let (mut from, mut to) = link.ends(direction);
        let (in_transit, arriving) = mpsc::sync_channel::<(Instant, Vec<u8>)>(1024);
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut buffer = vec![0; 64 * 1024];
                while let Ok(length @ 1..) = from.read(&mut buffer) {
                    let mut bytes = buffer[..length].to_vec();
                    if direction == Direction::Request {
                        self.tamper(link, &mut bytes);
                    }
                    let due = Instant::now() + self.state().faults.delay;
                    if in_transit.send((due, bytes)).is_err() {
                        break;
                    }
                }
            });
            for (due, bytes) in arriving {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                self.wait_until_open(link);
                // A client that has gone must not stop its last requests from arriving.
                let _ = to.write_all(&bytes);
            }
            self.wait_until_open(link);
            let _ = to.shutdown(Shutdown::Write);
        });
    }

    fn tamper(&self, link: &Link, request: &mut [u8]) {
        let faults = &mut self.state().faults;
        if faults.strand_at.take_if(|bytes| memmem::find(request, bytes).is_some()).is_some() {
            link.stranded.store(true, Ordering::SeqCst);
        }
        for (from, to) in &faults.rewrites {
            for at in memmem::find_iter(request, from).collect::<Vec<_>>() {
                request[at..at + to.len()].copy_from_slice(to);
            }
        }
    }

    fn wait_until_open(&self, link: &Link) {
        let held = |state: &mut State| {
            !state.closed && (state.faults.silent || link.stranded.load(Ordering::SeqCst))
        };
        drop(self.changed.wait_while(self.state(), held));
    }
}
