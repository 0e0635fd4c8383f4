//! One installation of the product: a namespace, its settings, and its services.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{env, fs};

use anyhow::ensure;
use common::settings::Settings;
use serde_json::Value;
use tempfile::TempDir;
use testkit::servers::{Addresses, Options, Servers};
use testkit::workload::View;
use testkit::{PATIENCE, configured_program, scratch_dir};

use crate::{Count, Program, Raw, Service, Tables, Topics, Turn, eventually, within};

/// The servers that no test may break: those named by `TEST_SERVERS`, or else started on first use.
pub fn shared_servers() -> Addresses {
    static STARTED: LazyLock<Result<Servers, String>> =
        LazyLock::new(|| Servers::start(&Options::default()).map_err(|error| format!("{error:#}")));
    match env::var(Addresses::VARIABLE) {
        Ok(addresses) => addresses.parse().unwrap(),
        Err(_) => STARTED.as_ref().unwrap_or_else(|error| panic!("{error}")).addresses(),
    }
}

pub struct Site {
    pub namespace: String,
    /// Where the test itself connects. The settings may send the programs elsewhere, as through a proxy.
    pub servers: Addresses,
    pub services: Vec<Service>,
    pub topics: Arc<Topics>,
    pub tables: Arc<Tables>,
    settings: toml::Table,
    folder: TempDir,
    _turn: Turn,
}

/// What a command printed.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    /// On the shared servers, initialised, with one instance of each service running.
    pub fn running() -> Self {
        let mut site = Self::shared();
        site.start();
        site
    }

    /// On the shared servers. Nothing is created or started yet.
    pub fn shared() -> Self {
        Self::on(shared_servers())
    }

    /// With short intervals, so that tests are quick.
    pub fn on(servers: Addresses) -> Self {
        let mut site = Self::with_defaults(servers);
        site.set("kafka.partitions", 4);
        site.set("kafka.options.session_timeout_ms", 3000);
        site.set("abacus.flush_interval", "1s");
        site
    }

    /// With no settings but the namespace and the addresses.
    pub fn with_defaults(servers: Addresses) -> Self {
        let namespace = format!("test_{:08x}", fastrand::u32(..));
        let mut site = Self {
            _turn: Turn::shared(),
            servers,
            services: Vec::new(),
            topics: Arc::new(Topics::new(servers.kafka, &namespace)),
            tables: Arc::new(Tables::new(servers.cassandra, &namespace)),
            settings: servers.config().parse().unwrap(),
            folder: scratch_dir(&namespace).unwrap(),
            namespace: namespace.clone(),
        };
        site.set("namespace", namespace);
        site
    }

    /// Sets a key of `config.toml`, for programs started from now on. In the name of one of `kafka.options`,
    /// write `_` for each dot.
    pub fn set(&mut self, key: &str, value: impl Into<toml::Value>) {
        let (tables, name) = key.rsplit_once('.').unwrap_or(("", key));
        let name = if tables == "kafka.options" { name.replace('_', ".") } else { name.to_owned() };
        let table = tables.split_terminator('.').fold(&mut self.settings, |table, name| {
            table.entry(name).or_insert(toml::Table::new().into()).as_table_mut().unwrap()
        });
        table.insert(name, value.into());
        self.write("config.toml", self.settings.to_string());
    }

    /// Takes a key or a table back out of one of the top tables.
    pub fn unset(&mut self, key: &str) {
        let (table, name) = key.split_once('.').unwrap();
        self.settings[table].as_table_mut().unwrap().remove(name).unwrap();
        self.write("config.toml", self.settings.to_string());
    }

    /// What [`Site::set`] has put under a key.
    pub fn setting(&self, key: &str) -> Option<&toml::Value> {
        let mut names = key.split('.');
        let first = self.settings.get(names.next()?)?;
        names.try_fold(first, |table, name| table.get(name))
    }

    /// The settings, as a program that starts now reads them.
    pub fn loaded_settings(&self) -> Settings {
        Settings::load_with(Some(&self.folder().join("config.toml")), []).unwrap()
    }

    pub fn set_redis(&mut self, address: SocketAddr) {
        self.set("redis.url", format!("redis://{address}"));
    }

    pub fn set_cassandra(&mut self, address: SocketAddr) {
        self.set("cassandra.nodes", vec![address.to_string()]);
    }

    /// Writes `rules.toml`, and has the programs use it.
    pub fn set_rules(&mut self, rules: &str) {
        self.write("rules.toml", rules);
        self.set("nazar.rules", "rules.toml");
    }

    /// The programs' working folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Puts a file in the folder, whole or not at all.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let (draft, path) = (self.folder().join(".draft"), self.folder().join(name));
        fs::write(&draft, contents).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }

    /// One of the built programs, set up for this site and no other.
    pub fn command(&self, program: &str) -> Command {
        configured_program(program, self.folder()).unwrap()
    }

    /// Runs a program to its end, however that turns out.
    pub fn run(&self, program: &str, args: &[&str]) -> Run {
        let output = self.command(program).args(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs viewctl, which must succeed, and returns its stdout.
    #[track_caller]
    pub fn viewctl(&self, args: &[&str]) -> String {
        let run = self.run("viewctl", args);
        assert_eq!(run.code, Some(0), "viewctl {args:?}: {}", run.stderr);
        run.stdout
    }

    #[track_caller]
    pub fn viewctl_json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.viewctl(&[args, &["--json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn init(&self) {
        self.viewctl(&["init"]);
    }

    /// With the same hash key every time, so that views with fixed times get the same estimates.
    #[track_caller]
    pub fn init_with_known_key(&self) {
        self.init();
        self.tables.set_hash_key(&vec![7; self.tables.hash_key().len()]);
    }

    /// Runs `init`, and starts one instance of each service.
    #[track_caller]
    pub fn start(&mut self) {
        self.init();
        self.scale_both(1);
    }

    /// An instance that the caller keeps, apart from [`Site::services`].
    pub fn spawn(&self, program: Program, variables: &[(&str, &str)]) -> Service {
        let mut command = self.command(program.name());
        command.envs(variables.iter().copied());
        Service::spawn(program, command, self.folder())
    }

    /// Starts instances, or stops the oldest with SIGTERM, until there are so many.
    #[track_caller]
    pub fn scale(&mut self, program: Program, instances: usize) {
        while self.instances(program).count() < instances {
            self.services.push(self.spawn(program, &[]));
        }
        while self.instances(program).count() > instances {
            let oldest = self.services.iter().position(|service| service.program == program).unwrap();
            let mut service = self.services.remove(oldest);
            // Until it listens, it may not have taken over SIGTERM.
            eventually("the service to start", || service.get("/livez"));
            service.stop();
        }
    }

    #[track_caller]
    pub fn scale_both(&mut self, instances: usize) {
        for program in Program::BOTH {
            self.scale(program, instances);
        }
    }

    /// One step of a rolling restart: a new instance is ready before the oldest is stopped.
    #[track_caller]
    pub fn replace_oldest(&mut self, program: Program) {
        let instances = self.instances(program).count();
        self.scale(program, instances + 1);
        self.instances(program).last().unwrap().wait_until_ready();
        self.scale(program, instances);
    }

    pub fn instances(&self, program: Program) -> impl Iterator<Item = &Service> {
        self.services.iter().filter(move |service| service.program == program)
    }

    /// The oldest instance.
    pub fn service(&mut self, program: Program) -> &mut Service {
        self.services.iter_mut().find(|service| service.program == program).unwrap()
    }

    /// A metric, summed over a program's instances.
    pub fn metric(&self, program: Program, name: &str) -> f64 {
        self.instances(program).map(|service| service.metric(name)).sum()
    }

    #[track_caller]
    pub fn wait_for_metric_above(&self, program: Program, name: &str, floor: f64) {
        eventually(&format!("{}'s {name} to pass {floor}", program.name()), || {
            let value = self.metric(program, name);
            ensure!(value > floor, "it is {value}");
            Ok(())
        });
    }

    /// Sends views to the raw topic, unkeyed.
    pub fn send<'a>(&self, views: impl IntoIterator<Item = &'a View>) {
        self.topics.send(views.into_iter().map(Raw::from));
    }

    /// Sends records to one partition of the raw topic, so that they are judged in this order.
    pub fn send_in_order(&self, records: impl IntoIterator<Item = impl Into<Raw>>) {
        self.topics.send(records.into_iter().map(|record| Raw { partition: Some(0), ..record.into() }));
    }

    /// Waits until all that was sent before this call is judged, stored and committed.
    #[track_caller]
    pub fn settle(&mut self) {
        self.wait_for_commits(Program::Nazar);
        self.wait_for_commits(Program::Abacus);
    }

    /// Waits until a program has committed all that its topics hold now.
    #[track_caller]
    pub fn wait_for_commits(&mut self, program: Program) {
        self.wait_for_commits_within(PATIENCE, program);
    }

    #[track_caller]
    pub fn wait_for_commits_within(&mut self, limit: Duration, program: Program) {
        let configured = self.setting(&format!("{}.group", program.name())).and_then(toml::Value::as_str);
        let group =
            configured.map_or_else(|| format!("{}.{}", self.namespace, program.name()), str::to_owned);
        let topics = match program {
            Program::Nazar => vec![&self.topics.raw, &self.topics.dead],
            Program::Abacus => vec![&self.topics.flagged],
        };
        for topic in topics {
            let ends = self.topics.ends(topic);
            within(limit, &format!("{group} to commit all of {topic}"), || {
                for service in &mut self.services {
                    let code = service.process.exit_status()?.and_then(|status| status.code());
                    assert!(code.is_none_or(|code| code == 0), "{} ended by itself", service.program.name());
                }
                let committed = self.topics.committed(&group, topic)?;
                let done = ends.iter().all(|(partition, end)| committed.get(partition).unwrap_or(&0) >= end);
                ensure!(done, "it is at {committed:?} of {ends:?}");
                Ok(())
            });
        }
    }

    /// A post's stored count, which must exist.
    #[track_caller]
    pub fn count(&self, post: &str) -> Count {
        self.tables.count(post).unwrap_or_else(|| panic!("{post:?} has no stored count"))
    }
}

impl Drop for Site {
    /// Servers that a developer keeps up would otherwise fill with the tables and topics of old runs.
    fn drop(&mut self) {
        self.services.clear();
        if let Some(kept) = env::var(Addresses::VARIABLE).ok().and_then(|text| text.parse::<Addresses>().ok())
        {
            if kept.kafka == self.servers.kafka {
                self.topics.remove();
            }
            if kept.cassandra == self.servers.cassandra {
                self.tables.remove();
            }
        }
    }
}
