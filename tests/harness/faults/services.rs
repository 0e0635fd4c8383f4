//! Instances that die, come, go and freeze.

use std::thread;
use std::time::Duration;

use anyhow::ensure;
use testkit::Proxy;

use super::cassandra::A_SKETCH;
use crate::{Program, Trial};

/// `kill -9` at a random moment after reading, and a restart.
pub fn kill(trial: &mut Trial, program: Program) {
    for _ in 0..3 {
        let victim = trial.catch_at_work(program);
        // From a millisecond to a second: in mid-batch, in mid-flush, or before the commit.
        thread::sleep(Duration::from_millis(1 << trial.rng.u32(..=10)));
        trial.site.services[victim].process.restart().unwrap();
    }
}

/// `kill -9` and a restart of any one instance, whatever it is doing.
pub fn kill_any(trial: &mut Trial) {
    let victim = trial.rng.usize(..trial.site.services.len());
    trial.site.services[victim].process.restart().unwrap();
}

pub fn scale_up_and_down(trial: &mut Trial) {
    for instances in [1, 3, 1, 2] {
        trial.feed();
        trial.site.scale_both(instances);
        trial.feed_until("every instance to have had partitions", |trial| {
            ensure!(trial.site.services.iter().all(|service| service.metric("views_rebalances_total") > 0.0));
            Ok(())
        });
    }
}

pub fn restart_in_turn(trial: &mut Trial) {
    for program in [Program::BOTH; 2].concat() {
        trial.catch_at_work(program);
        trial.site.replace_oldest(program);
    }
}

/// Both groups lose their offsets, so every record and command is read a second time.
pub fn replay_everything(trial: &mut Trial) {
    trial.feed_and_settle();
    trial.site.scale_both(0);
    for program in Program::BOTH {
        let group = format!("{}.{:x}", trial.site.namespace, trial.rng.u32(..));
        trial.site.set(&format!("{}.group", program.name()), group);
    }
    trial.site.scale_both(2);
    trial.feed();
}

/// SIGSTOP while a sketch is on its way to Cassandra. The others take over and move on; then the old
/// write lands, and its sender wakes with what it had in memory.
pub fn freeze_abacus_in_mid_flush(trial: &mut Trial) {
    let link = Proxy::to(trial.site.servers.cassandra).unwrap();
    let mut sleeper =
        trial.site.spawn(Program::Abacus, &[("VIEWS_CASSANDRA__NODES", &link.address().to_string())]);
    link.strand_at(A_SKETCH);
    trial.feed_until("a flush to be under way", |_| {
        ensure!(link.has_stranded());
        Ok(())
    });
    sleeper.process.freeze().unwrap();
    // Its offsets can be committed only once its partitions have moved.
    trial.feed_and_settle();
    (trial.meanwhile)(trial);
    trial.feed_and_settle();

    let rebalances_logged = sleeper.process.log().matches("partitions assigned").count();
    link.heal();
    sleeper.process.thaw().unwrap();
    crate::eventually("the woken Abacus to join again", || {
        ensure!(sleeper.process.log().matches("partitions assigned").count() > rebalances_logged);
        Ok(())
    });
    sleeper.stop();
}
