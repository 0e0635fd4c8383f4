//! The broker restarts, or the topics grow.

use anyhow::ensure;
use common::Server::Kafka;
use testkit::servers::Server;

use crate::{Program, Trial, eventually};

/// `kill -9`, with records on their way through both services.
pub fn restart(trial: &mut Trial, broker: &mut Server) {
    trial.catch_at_work(Program::Nazar);
    trial.feed();
    broker.process.kill().unwrap();
    eventually("Nazar to wait for Kafka", || trial.site.service(Program::Nazar).held_up_by(Kafka));
    (trial.meanwhile)(trial);
    broker.restart().unwrap();
    trial.feed();
}

/// Most posts move to another partition while their old one still has views of them: they have two owners.
pub fn add_partitions(trial: &mut Trial) {
    let topics = trial.site.topics.clone();
    trial.leave_removed_posts_alone();
    trial.feed();
    for topic in [&topics.raw, &topics.flagged] {
        topics.add_partitions(topic, 3);
    }
    trial.feed_until("the new partitions to be in use", |_| {
        let newest = |topic| topics.ends(topic).pop_last().map_or(0, |(_, end)| end);
        // More than the commands of a few portions, which do not pass through Nazar.
        ensure!(newest(&topics.raw) > 0 && newest(&topics.flagged) > 50);
        Ok(())
    });
    trial.feed();
}
