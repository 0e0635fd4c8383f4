//! Loads a rules file with its list files, and watches them for changes.
//!
//! The files are read again on a timer and compared. That sees every way of changing them, such as the swap of
//! a Kubernetes ConfigMap's symlink, which ends a watch by the operating system.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rules::{Mistakes, Rules};
use xxhash_rust::xxh3::xxh3_128;

use crate::metrics::Reloads;

const PERIOD: Duration = Duration::from_secs(1);

/// Reads the rules, without running their tests.
pub fn load(path: &Path) -> Result<Rules, Mistakes> {
    Files::default().parse(path)
}

/// What each file held when it was read, as a digest. `None` stands for one that could not be read.
#[derive(Default)]
struct Files(Vec<(PathBuf, Option<u128>)>);

impl Files {
    fn read(&mut self, path: PathBuf) -> io::Result<Vec<u8>> {
        let bytes = std::fs::read(&path);
        self.0.push((path, bytes.as_deref().ok().map(xxh3_128)));
        bytes
    }

    fn parse(&mut self, path: &Path) -> Result<Rules, Mistakes> {
        let name = path.display().to_string();
        let bytes = self.read(path.into()).map_err(|error| Mistakes(vec![format!("{name}: {error}")]))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        Rules::parse(&name, &bytes, &mut |list| self.read(folder.join(list)))
    }

    fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, digest)| std::fs::read(path).as_deref().ok().map(xxh3_128) != *digest)
    }
}

/// One reading of the files. Rules that fail their own tests are as broken as any.
struct Reading {
    files: Files,
    rules: Result<Rules, Mistakes>,
}

impl Reading {
    fn of(path: &Path) -> Self {
        let mut files = Files::default();
        let rules = files.parse(path).and_then(|rules| match rules.run_tests().failures {
            failures if failures.is_empty() => Ok(rules),
            failures => Err(Mistakes(failures)),
        });
        Reading { files, rules }
    }
}

struct Watcher {
    path: PathBuf,
    /// As of the last reading that was acted on.
    known: Files,
    /// A change is acted on once it has stood for a period, since a file may be half written.
    unsettled: Option<Reading>,
}

impl Watcher {
    fn look(&mut self) -> Option<Result<Rules, Mistakes>> {
        if let Some(reading) = self.unsettled.take().filter(|reading| !reading.files.have_changed()) {
            self.known = reading.files;
            return Some(reading.rules);
        }
        self.unsettled = self.known.have_changed().then(|| Reading::of(&self.path));
        None
    }
}

/// Where the newest good rules wait to be taken.
#[derive(Clone, Default)]
pub(crate) struct Watched(Arc<Mutex<Option<Rules>>>);

impl Watched {
    pub fn take_new(&self) -> Option<Rules> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

/// Loads the rules, and from then on reloads them on a thread, so that a long list holds up no event.
pub(crate) fn watch(path: &Path, reloads: Reloads) -> Result<(Rules, Watched), Mistakes> {
    let Reading { files, rules } = Reading::of(path);
    let rules = rules.inspect(|rules| announce("loaded", rules))?;
    let mut watcher = Watcher { path: path.into(), known: files, unsettled: None };
    let watched = Watched::default();
    let slot = watched.clone();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(PERIOD);
            let Some(reloaded) = watcher.look() else { continue };
            let succeeded = reloaded.is_ok();
            match reloaded {
                Ok(rules) => {
                    announce("reloaded", &rules);
                    *slot.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(rules);
                }
                Err(Mistakes(all)) => {
                    all.iter().for_each(|it| tracing::error!("keeping the old rules: {it}"))
                }
            }
            reloads.add(succeeded);
        }
    });
    Ok((rules, watched))
}

fn announce(verb: &str, rules: &Rules) {
    tracing::info!(
        "{verb} the rules: {}",
        rules.names().map(|(name, _)| name).collect::<Vec<_>>().join(", ")
    );
    rules.remarks().iter().for_each(|remark| tracing::warn!("{remark}"));
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn watcher(folder: &Path, rules: &str) -> Watcher {
        let path = folder.join("rules.toml");
        fs::write(&path, rules).unwrap();
        Watcher { known: Reading::of(&path).files, path, unsettled: None }
    }

    #[test]
    fn a_half_written_file_is_never_used() {
        let folder = tempfile::tempdir().unwrap();
        let mut watcher = watcher(folder.path(), "[[rule]]\nkind = 'repeat'");
        for text in ["", "[[rule]]\nkind = 'bots'\n", "[[rule]]\nkind = 'bots'\n[[rule]]\nkind = 'repeat'"] {
            fs::write(&watcher.path, text).unwrap();
            assert!(watcher.look().is_none());
        }
        let rules = watcher.look().unwrap().unwrap();
        assert_eq!(rules.names().map(|(name, _)| name).collect::<Vec<_>>(), ["no-viewer", "bots", "repeat"]);
        assert!(watcher.look().is_none() && watcher.look().is_none());
    }

    #[test]
    fn a_missing_list_is_reported_once_and_picked_up_when_it_comes() {
        let folder = tempfile::tempdir().unwrap();
        let mut watcher = watcher(folder.path(), "");
        fs::write(&watcher.path, "[[rule]]\nkind = 'network'\nranges_file = 'ranges.txt'").unwrap();
        let mut results = || (0..4).filter_map(|_| watcher.look()).map(|it| it.is_ok()).collect::<Vec<_>>();
        assert_eq!(results(), [false]);
        fs::write(folder.path().join("ranges.txt"), "192.0.2.0/24").unwrap();
        assert_eq!(results(), [true]);
    }
}
