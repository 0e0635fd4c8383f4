//! Child processes that can be killed, frozen and restarted, and never outlive this program.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{is_listening, wait_for};

/// A shell that runs a script once this program has ended, however it ended: it waits for a pipe to close.
pub(crate) struct Undertaker(Child);

impl Undertaker {
    pub(crate) fn hire(script: &str, args: &[&OsStr]) -> Result<Self> {
        // The kernel sends SIGHUP to an orphaned group that has a frozen member.
        let shell = Command::new("sh")
            .args(["-c", &format!("trap '' HUP; read -r _; {script}"), "sh"])
            .args(args)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self(shell))
    }
}

/// Leads the process group that every [`Process`] joins, and kills that group.
static LEADER: LazyLock<Result<Undertaker>> = LazyLock::new(|| Undertaker::hire("kill -KILL 0", &[]));

/// A child whose output goes to a log file. Dropping it kills it.
pub struct Process {
    command: Command,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(mut command: Command, log: &Path) -> Result<Self> {
        let leader = LEADER.as_ref().map_err(|error| anyhow!("cannot run sh: {error:#}"))?;
        let file = File::options().create(true).append(true).open(log)?;
        command
            .process_group(leader.0.id().cast_signed())
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file);
        let child = command.spawn().with_context(|| cannot_run(&command))?;
        Ok(Self { command, child, log: log.to_owned() })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `None` while it runs.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// `kill -9`, and waits until it is gone.
    pub fn kill(&mut self) -> Result<()> {
        self.child.kill()?;
        self.child.wait()?;
        Ok(())
    }

    /// SIGTERM, and waits until it is gone.
    pub fn terminate(&mut self) -> Result<ExitStatus> {
        self.signal(Signal::SIGTERM)?;
        self.wait_for_exit()
    }

    /// Ctrl-C.
    pub fn interrupt(&mut self) -> Result<()> {
        self.signal(Signal::SIGINT)
    }

    pub fn wait_for_exit(&mut self) -> Result<ExitStatus> {
        wait_for("the process to end", || self.exit_status()?.context("it still runs"))
    }

    pub fn freeze(&mut self) -> Result<()> {
        self.signal(Signal::SIGSTOP)
    }

    pub fn thaw(&mut self) -> Result<()> {
        self.signal(Signal::SIGCONT)
    }

    /// Kills it if it still runs, and runs the same command again. The log goes on.
    pub fn restart(&mut self) -> Result<()> {
        self.kill()?;
        self.child = self.command.spawn().with_context(|| cannot_run(&self.command))?;
        Ok(())
    }

    /// Fails at once, with the end of the log, if the process ends instead.
    pub fn wait_for_listener(&mut self, address: SocketAddr) -> Result<()> {
        wait_for(&format!("{address} to listen"), || {
            ensure!(is_listening(address) || self.exit_status()?.is_some(), "{}", self.log_tail());
            Ok(())
        })?;
        self.ensure_running()
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.exit_status()? {
            None => Ok(()),
            Some(status) => Err(anyhow!(
                "{} ended with {status}:\n{}",
                self.command.get_program().display(),
                self.log_tail()
            )),
        }
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(40)..].join("\n")
    }

    /// The most memory that it has had resident, in bytes.
    pub fn peak_memory(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("it has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse::<u64>()? * 1024)
    }

    fn signal(&mut self, signal: Signal) -> Result<()> {
        // The id of a child that has been waited for may be another process's by now.
        self.ensure_running()?;
        Ok(kill(Pid::from_raw(self.id().cast_signed()), signal)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// Runs a command to its end and returns its stdout. A failure carries all that it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_run(command))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.success(),
        "{} ended with {}:\n{stdout}{}",
        command.get_program().display(),
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(stdout.into_owned())
}

/// `nazar`, `abacus` or `viewctl`, as built in the same profile as the running program.
pub fn built_program(name: &str) -> Result<PathBuf> {
    let running = std::env::current_exe()?;
    // Programs lie beside xtask, and one folder above test binaries.
    running
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .with_context(|| format!("{name} is not built; `cargo xtask test` builds it and runs the tests"))
}

/// A built program that works in `folder`, by the `config.toml` there and by no setting from the environment.
pub fn configured_program(name: &str, folder: &Path) -> Result<Command> {
    let mut command = Command::new(built_program(name)?);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("VIEWS_")) {
        command.env_remove(name);
    }
    command.current_dir(folder).env("VIEWS_CONFIG", folder.join("config.toml"));
    Ok(command)
}

fn cannot_run(command: &Command) -> String {
    format!("cannot run {}", command.get_program().display())
}
