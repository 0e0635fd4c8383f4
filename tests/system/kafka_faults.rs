//! G3: the topics grow, or lose records before they are read.

use harness::faults::kafka;
use harness::{Program, Site, Trial};
use testkit::workload::{View, now};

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
