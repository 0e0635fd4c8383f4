//! Loopback ports that stay free while their server is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Context, Result};

/// Below the kernel's range for outgoing connections, one of which could take a killed server's port.
const PORTS: Range<u16> = 12_000..32_000;
const BLOCK: u16 = 1_000;

/// Each process claims a block by holding its first port on UDP, so runs side by side never collide.
static CLAIM: LazyLock<Option<(u16, UdpSocket)>> = LazyLock::new(|| {
    PORTS.step_by(BLOCK.into()).find_map(|first| Some((first, UdpSocket::bind(loopback(first)).ok()?)))
});

pub fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

pub fn free_port() -> Result<u16> {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let (first, _) = CLAIM.as_ref().context("every block of ports is claimed by another run")?;
    (0..BLOCK)
        .map(|_| first + NEXT.fetch_add(1, Ordering::Relaxed) % BLOCK)
        .find(|&port| TcpListener::bind(loopback(port)).is_ok())
        .with_context(|| format!("ports {first} to {} are all in use", first + BLOCK - 1))
}

pub fn is_listening(address: SocketAddr) -> bool {
    TcpStream::connect(address).is_ok()
}
