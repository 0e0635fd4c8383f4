//! G3: a broker is lost, or the topics grow, or they lose records before they are read.

use harness::faults::kafka;
use harness::{Program, Site, Trial, shared_servers};
use testkit::servers::{self, Addresses};
use testkit::workload::{View, now};

#[test]
fn counting_goes_on_while_any_one_broker_of_three_is_dead_or_silent() {
    let settings = ["broker.heartbeat.interval.ms=500", "broker.session.timeout.ms=4000"].map(String::from);
    let options = servers::kafka::Options { settings: settings.into(), ..Default::default() };
    let mut brokers = servers::kafka::start_three(&options).unwrap();
    let mut site = Site::on(Addresses { kafka: brokers[0].address(), ..shared_servers() });
    site.set("kafka.brokers", brokers.iter().map(|it| it.address().to_string()).collect::<Vec<_>>());
    Trial::on(site, |trial| {
        assert_eq!(trial.site.topics.setting(&trial.site.topics.flagged, "min.insync.replicas"), "2");
        trial.feed_and_settle();
        // Each leads some partitions, and one of them the groups.
        for (place, broker) in brokers.iter_mut().enumerate() {
            trial.catch_at_work(Program::Nazar);
            trial.feed();
            if place == 1 { broker.process.freeze() } else { broker.process.kill() }.unwrap();
            trial.feed_and_settle();
            if place == 1 { broker.process.thaw() } else { broker.restart() }.unwrap();
        }
        trial.feed();
    });
}

#[test]
fn adding_partitions_to_both_topics_loses_nothing() {
    Trial::of(kafka::add_partitions);
}

#[test]
fn records_lost_to_retention_are_reported_and_reading_resumes_at_the_earliest() {
    let mut site = Site::running();
    for program in Program::BOTH {
        let view = |user| View::new(program.name(), user, now());
        let send = |site: &mut Site, user| {
            site.send_in_order([&view(user)]);
            if program == Program::Abacus {
                site.wait_for_commits(Program::Nazar);
            }
        };
        send(&mut site, "before");
        site.settle();

        site.scale(program, 0);
        send(&mut site, "lost");
        site.topics.expire(if program == Program::Nazar { &site.topics.raw } else { &site.topics.flagged });
        send(&mut site, "kept");
        site.scale(program, 1);
        site.settle();

        assert_eq!(site.count(program.name()), (2, 2));
        let service = site.service(program);
        assert!(service.wait_for_log("records are lost").contains("ERROR"));
        assert!(service.metric("views_offset_resets_total") >= 1.0);
    }
}
