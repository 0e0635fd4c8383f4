//! The queries of `docs/reading.md`, as they are written there.

use harness::Site;
use scylla::value::CqlTimestamp;
use testkit::workload::{HOUR, now};

use crate::history::{MIDNIGHT, iso, readers, running};
use crate::manual;

#[test]
fn every_query_in_the_manual_gives_what_it_says() {
    let mut site = running(Site::shared(), 1);
    let (day, began) = (MIDNIGHT, now());
    site.send(
        &[readers("t3_abc", 3, day), readers("t3_abc", 1, day + HOUR), readers("t3_def", 2, day)].concat(),
    );
    site.settle();

    let page = manual::read("docs/reading.md")
        .replace("FROM views.", "FROM {keyspace}.")
        .replace("2027-01-31", &iso(day)[..10]);
    let [one, many, hours, since, top] = manual::blocks(&page, "sql")[..] else { panic!("five queries") };
    let [(4, 4, CqlTimestamp(updated))] = site.tables.rows::<(i64, i64, _)>(one, ())[..] else {
        panic!("{one}")
    };
    assert!((began - 1000..=now()).contains(&updated));

    let posts: Vec<_> =
        (0..23).map(|post| format!("unseen_{post}")).chain(["t3_abc".into(), "t3_def".into()]).collect();
    let mut counts = site.tables.rows::<(String, i64, i64)>(many, (posts,));
    counts.sort();
    assert_eq!(counts, [("t3_abc".into(), 4, 4), ("t3_def".into(), 2, 2)]);

    let newest_first = [(CqlTimestamp(day + HOUR), 1), (CqlTimestamp(day), 3)];
    assert_eq!(site.tables.rows::<(CqlTimestamp, i64)>(hours, ()), newest_first);
    assert_eq!(site.tables.rows::<(CqlTimestamp, i64)>(since, ()), newest_first[..1]);
    assert_eq!(
        site.tables.rows::<(Vec<(String, i64)>,)>(top, ()),
        [(vec![("t3_abc".into(), 4), ("t3_def".into(), 2)],)]
    );
}
