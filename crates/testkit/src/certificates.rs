//! A certificate authority that lasts for one run, made with the `openssl` program.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::{output_of, scratch_dir};

pub struct Authority {
    folder: TempDir,
    /// Its own certificate, which is what a client or a server trusts.
    pub certificate: PathBuf,
}

/// A certificate for servers and clients alike, in PEM files.
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// The key, then the certificate, as a Java keystore.
    pub keystore: PathBuf,
}

impl Authority {
    pub fn new(name: &str) -> Result<Self> {
        let folder = scratch_dir("authority")?;
        output_of(request(&folder, "ca", name).args(["-addext", "basicConstraints=critical,CA:TRUE"]))?;
        Ok(Self { certificate: folder.path().join("ca.pem"), folder })
    }

    /// For the common name `name`, valid for `host`, which is written as `IP:127.0.0.1` or `DNS:example.com`.
    pub fn issue(&self, name: &str, host: &str) -> Result<Identity> {
        output_of(
            request(&self.folder, name, name)
                .args(["-CA", "ca.pem", "-CAkey", "ca.key"])
                .args(["-addext", &format!("subjectAltName={host}")]),
        )?;
        let [certificate, key, keystore] =
            ["pem", "key", "keystore"].map(|ending| self.folder.path().join(format!("{name}.{ending}")));
        fs::write(&keystore, [fs::read(&key)?, fs::read(&certificate)?].concat())?;
        Ok(Identity { certificate, key, keystore })
    }
}

fn request(folder: &TempDir, file: &str, name: &str) -> Command {
    let mut openssl = Command::new("openssl");
    openssl
        .current_dir(folder)
        // The system's own settings would make every certificate an authority.
        .args(["req", "-config", "/dev/null", "-x509", "-days", "2", "-noenc", "-newkey", "rsa:2048"])
        .args([
            "-subj",
            &format!("/CN={name}"),
            "-keyout",
            &format!("{file}.key"),
            "-out",
            &format!("{file}.pem"),
        ]);
    openssl
}
