//! Stands in for a container engine: runs a program with a container's command, variables and files, and no others.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use harness::{Program, Service, Site};
use tempfile::TempDir;
use testkit::{built_program, scratch_dir};

/// Where all the manifests' files are mounted.
const MOUNTS: &str = "/etc/views";

/// Contents by name.
pub type Files = BTreeMap<String, String>;

/// What has to differ from a real deployment.
#[derive(Clone)]
pub struct Surroundings {
    /// Each server's address as written, and the one that stands for it.
    pub addresses: Vec<(String, String)>,
    pub variables: Vec<(String, String)>,
}

impl Surroundings {
    /// The site's namespace, and its servers in place of the ones at these addresses.
    pub fn of(site: &Site, [kafka, redis, cassandra]: [&str; 3]) -> Self {
        let real = site.servers;
        let addresses = [(kafka, real.kafka), (redis, real.redis), (cassandra, real.cassandra)];
        Self {
            addresses: addresses.map(|(written, real)| (written.into(), real.to_string())).into(),
            variables: vec![("VIEWS_NAMESPACE".into(), site.namespace.clone())],
        }
    }
}

pub struct Container {
    command: Vec<String>,
    variables: BTreeMap<String, String>,
    surroundings: Surroundings,
    root: TempDir,
}

impl Container {
    pub fn new<'a>(
        command: impl Iterator<Item = &'a str>,
        variables: impl Iterator<Item = (&'a str, &'a str)>,
        surroundings: &Surroundings,
    ) -> Self {
        Self {
            command: command.map(String::from).collect(),
            variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            surroundings: surroundings.clone(),
            root: scratch_dir("container").unwrap(),
        }
    }

    /// Mounts or updates a folder as the kubelet does: each file is a link through `..data`, which is swapped.
    pub fn mount(&self, path: &str, files: &Files) {
        assert!(path.starts_with(MOUNTS), "{path} would be outside the scratch folder");
        let folder = self.root.path().join(&path[1..]);
        let version = format!("..{}", fastrand::u64(..));
        fs::create_dir_all(folder.join(&version)).unwrap();
        for (name, contents) in files {
            fs::write(folder.join(&version).join(name), self.moved(contents)).unwrap();
            if !folder.join(name).is_symlink() {
                symlink(format!("..data/{name}"), folder.join(name)).unwrap();
            }
        }
        symlink(version, folder.join("..next")).unwrap();
        fs::rename(folder.join("..next"), folder.join("..data")).unwrap();
    }

    /// Runs a command beside the container's own, as `kubectl exec` does.
    pub fn exec(&self, words: &[impl AsRef<str>]) -> Command {
        let mut command = Command::new(built_program(words[0].as_ref()).unwrap());
        command
            .args(words[1..].iter().map(|word| self.moved(word.as_ref())))
            .current_dir(&self.root)
            .env_clear();
        command.envs(self.variables.iter().map(|(name, value)| (name, self.moved(value))));
        command.envs(self.surroundings.variables.iter().cloned());
        command
    }

    pub fn run_to_its_end(&self) {
        testkit::output_of(&mut self.exec(&self.command)).unwrap();
    }

    /// The service has to be set to listen on `port` of every interface. Here it gets one on loopback.
    pub fn start(&self, program: Program, port: u64) -> Service {
        let listen = format!("VIEWS_{}__LISTEN", program.name().to_uppercase());
        assert_eq!(self.variables[&listen], format!("0.0.0.0:{port}"));
        Service::spawn(program, self.exec(&self.command), self.root.path())
    }

    fn moved(&self, text: &str) -> String {
        let text = text.replace(MOUNTS, &format!("{}{MOUNTS}", self.root.path().display()));
        self.surroundings.addresses.iter().fold(text, |text, (written, real)| text.replace(written, real))
    }
}
