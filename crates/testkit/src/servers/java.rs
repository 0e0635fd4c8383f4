//! Java 17, and Apache's own jars from Maven Central.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Tuning;
use crate::{cache_dir, output_of};

/// The `java` program of a Java 17, whatever the default is: Cassandra 5.0 runs on nothing newer.
pub fn find() -> Result<PathBuf> {
    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .filter_map(|folder| Some(folder.join("java").canonicalize().ok()?.ancestors().nth(2)?.to_owned()))
        .collect::<Vec<_>>();
    let installed = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten().map(|entry| entry.path());
    env::var_os("JAVA_HOME")
        .map(PathBuf::from)
        .into_iter()
        .chain(on_path)
        .chain(installed)
        .filter(|home| {
            fs::read_to_string(home.join("release")).is_ok_and(|text| text.contains("JAVA_VERSION=\"17"))
        })
        .map(|home| home.join("bin/java"))
        .find(|java| java.is_file())
        .context("Java 17 is not in JAVA_HOME, on the PATH or under /usr/lib/jvm")
}

/// `java` with the jars of `folder` on its class path.
pub(super) fn command(folder: &Path, tuning: Tuning) -> Result<Command> {
    let mut java = Command::new(find()?);
    java.arg("-cp").arg(folder.join("*"));
    if tuning == Tuning::QuickStart {
        java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
        java.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]);
    }
    Ok(java)
}

/// A Maven artifact: group, name and version.
pub(super) struct Artifact(pub &'static str, pub &'static str, pub &'static str);

/// The folder that holds `server`, `extras` and all that they need. Only the first call downloads.
pub(super) fn jars(server: &Artifact, extras: &[Artifact]) -> Result<PathBuf> {
    let Artifact(_, name, version) = server;
    let folder = cache_dir()?.join(format!("{name}-{version}"));
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;

    let jars = folder.join("jars");
    if !jars.exists() {
        eprintln!("Fetching {name} {version} into {}", folder.display());
        let dependencies: String = std::iter::once(server).chain(extras).map(dependency).collect();
        fs::write(
            folder.join("pom.xml"),
            format!(
                "<project><modelVersion>4.0.0</modelVersion>\
                 <groupId>view-counter</groupId><artifactId>server</artifactId><version>0</version>\
                 <dependencies>{dependencies}</dependencies></project>"
            ),
        )?;
        output_of(Command::new("mvn").current_dir(&folder).args([
            "--batch-mode",
            "--quiet",
            "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies",
            "-DincludeScope=runtime",
            "-DoutputDirectory=partial",
        ]))?;
        // An interrupted download must not pass for a whole one.
        fs::rename(folder.join("partial"), &jars)?;
    }
    Ok(jars)
}

fn dependency(Artifact(group, name, version): &Artifact) -> String {
    format!(
        "<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>\
         <version>{version}</version></dependency>"
    )
}
