//! The system packages that building and the servers need.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use testkit::output_of;
use testkit::servers::{java, redis};

use crate::cargo;

/// Something needed, by its package's name on Debian and Ubuntu.
pub struct Package {
    pub name: &'static str,
    pub is_present: fn() -> bool,
}

/// For librdkafka, which is built from source, and for TLS.
pub const BUILD: &[Package] = &[
    Package { name: "g++", is_present: || succeeds("c++", &["--version"]) },
    Package { name: "make", is_present: || succeeds("make", &["--version"]) },
    Package { name: "pkg-config", is_present: || succeeds("pkg-config", &["--version"]) },
    Package { name: "libssl-dev", is_present: || succeeds("pkg-config", &["--exists", "openssl"]) },
    Package { name: "zlib1g-dev", is_present: || succeeds("pkg-config", &["--exists", "zlib"]) },
];

pub const SERVERS: &[Package] = &[
    Package { name: "openjdk-17-jre-headless", is_present: || java::find().is_ok() },
    Package { name: "maven", is_present: || succeeds("mvn", &["--version"]) },
    Package { name: "redis-server", is_present: || succeeds(redis::program(), &["--version"]) },
];

pub const CERTIFICATES: &[Package] =
    &[Package { name: "openssl", is_present: || succeeds("openssl", &["version"]) }];

/// Installs what is missing. Where it may not, the error is the one command that does.
pub fn install(groups: &[&[Package]]) -> Result<()> {
    let missing = || {
        let absent = groups.iter().copied().flatten().filter(|package| !(package.is_present)());
        absent.map(|package| package.name).collect::<Vec<_>>().join(" ")
    };
    let names = missing();
    if names.is_empty() {
        return Ok(());
    }
    ensure!(succeeds("apt-get", &["--version"]), "install this system's packages for: {names}");

    let script = format!(
        "apt-get update -q; DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends {names}"
    );
    let advice = || format!("packages are missing; install them with:\n\n    sudo sh -c '{script}'\n");
    let mut shell = root_shell().with_context(advice)?;
    eprintln!("Installing {names}");
    // Stdout is for the data of the command that was asked for.
    cargo::run(shell.args(["-c", &script]).stdout(io::stderr())).with_context(advice)?;
    match missing().as_str() {
        "" => Ok(()),
        names => bail!("installed, but still not found: {names}"),
    }
}

fn root_shell() -> Option<Command> {
    if nix::unistd::geteuid().is_root() {
        return Some(Command::new("sh"));
    }
    let can_ask_for_password = io::stdin().is_terminal() && succeeds("sudo", &["--version"]);
    (can_ask_for_password || succeeds("sudo", &["--non-interactive", "true"])).then(|| {
        let mut sudo = Command::new("sudo");
        sudo.arg("sh");
        sudo
    })
}

pub fn succeeds(program: impl AsRef<OsStr>, args: &[&str]) -> bool {
    output_of(Command::new(program).args(args)).is_ok()
}
