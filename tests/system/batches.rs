//! Abacus's batches stay under the sizes at which Cassandra fills its log with warnings.

use harness::{Site, shared_servers};
use testkit::servers::{Addresses, cassandra};
use testkit::workload::{HOUR, View, days_ago};

#[test]
fn posts_of_any_size_are_written_without_a_warning_from_cassandra() {
    let node = cassandra::start(&Default::default()).unwrap();
    let mut site = Site::on(Addresses { cassandra: node.address(), ..shared_servers() });
    site.init();
    let (start, mut rng) = (days_ago(1), fastrand::Rng::with_seed(1));
    // The second Abacus also deletes the rows of the first.
    for round in 0..2 {
        let posts = (0..1000).flat_map(|post: usize| {
            let (id, community) = (format!("{post:0>0$}", post % 90), "c".repeat(post % 60));
            let (viewers, hours) = (1 << rng.u8(..9), rng.i64(1..4));
            (0..viewers).map(move |user| View {
                community: Some(community.clone()),
                ..View::new(&id, format!("t2_{round}_{user}"), start + user % hours * HOUR)
            })
        });
        site.send(&posts.collect::<Vec<_>>());
        site.scale_both(1);
        site.settle();
        site.scale_both(0);
    }
    let warnings = || node.process.log().lines().filter(|line| line.contains(&site.namespace)).count();
    assert_eq!(warnings(), 0, "{}", node.process.log());

    let row = |post| format!("INSERT INTO {{keyspace}}.posts (post_id, views) VALUES ('{post}', 1);");
    site.tables
        .execute(&format!("BEGIN UNLOGGED BATCH {} APPLY BATCH", (0..11).map(row).collect::<String>()), ());
    assert_eq!(warnings(), 1, "a batch that is too large has to show in the log");
}
