//! One Redis, or whatever `TEST_REDIS_SERVER` names in its place, such as `valkey-server`.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};

use super::{Server, choose_port};
use crate::{PATIENCE, loopback, scratch_dir};

#[derive(Clone, Default)]
pub struct Options {
    /// A free one by default.
    pub port: Option<u16>,
    /// More lines of `redis.conf`, which override the usual ones.
    pub settings: Vec<String>,
}

pub fn program() -> OsString {
    env::var_os("TEST_REDIS_SERVER").unwrap_or_else(|| "redis-server".into())
}

/// It writes a snapshot only when told to `SAVE`, and loads that on a restart.
pub fn start(options: &Options) -> Result<Server> {
    launch(options, "save \"\"\nrepl-diskless-sync-delay 0", &[])
}

pub fn start_sentinel(options: &Options) -> Result<Server> {
    launch(options, "", &["--sentinel"])
}

fn launch(options: &Options, usual: &str, args: &[&str]) -> Result<Server> {
    let port = choose_port(options.port)?;
    let folder = scratch_dir("redis")?;
    let file = folder.path().join("redis.conf");
    fs::write(&file, format!("bind 127.0.0.1\nport {port}\n{usual}\n{}\n", options.settings.join("\n")))?;
    let mut command = Command::new(program());
    command.current_dir(&folder).arg(file).args(args);
    Server::start(command, folder, loopback(port))
}

/// Runs an administrative command, written as for `redis-cli`. An array comes back a value to a line.
///
/// A client library would add its build time to every `cargo xtask` command.
pub fn call(server: SocketAddr, command: &str) -> Result<String> {
    let mut stream = TcpStream::connect(server)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("{command}\r\n").as_bytes())?;
    read_reply(&mut BufReader::new(stream)).map_err(|error| error.context(format!("{server}: {command}")))
}

fn read_reply(stream: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    match line.trim_end().split_at_checked(1) {
        Some(("+" | ":", text)) => Ok(text.to_owned()),
        Some(("$" | "*", "-1")) => Ok(String::new()),
        Some(("$", length)) => {
            let length: usize = length.parse()?;
            let mut bytes = vec![0; length + "\r\n".len()];
            stream.read_exact(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
        }
        Some(("*", count)) => {
            let values = (0..count.parse::<usize>()?).map(|_| read_reply(stream));
            Ok(values.collect::<Result<Vec<_>>>()?.join("\n"))
        }
        _ => bail!("Redis answered {line:?}"),
    }
}
