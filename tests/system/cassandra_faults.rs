//! G3 and G5: Cassandra is away, half working, late or wrong.

use harness::faults::cassandra;
use harness::{Program, Site, Tables, Trial};
use sketch::{Register, Sketch};
use testkit::workload::View;

#[test]
fn an_outage_longer_than_the_poll_interval_loses_nothing() {
    let mut site = Site::shared();
    site.set("kafka.options.max_poll_interval_ms", 7000);
    Trial::on(site, |trial| {
        cassandra::cut_off(trial, 9.0);
        trial.feed();
    });
}

#[test]
fn a_failed_read_is_not_taken_for_no_row() {
    Trial::of(cassandra::fail_reads);
}

#[test]
fn a_write_that_times_out_and_lands_later_lowers_nothing() {
    Trial::of(cassandra::delay_a_write);
}

#[test]
fn a_damaged_sketch_is_reported_and_kept_aside_and_its_count_goes_on() {
    let strangers: Sketch = (0..5000_u32).map(|stranger| Register::of(&stranger.to_le_bytes())).collect();
    let damage = [("unreadable", b"HYLL, and then nonsense".to_vec()), ("plausible", strangers.to_bytes())];
    let send = |site: &mut Site, users: std::ops::Range<i64>| {
        for (post, _) in &damage {
            let view = |user| View::new(*post, format!("t2_{user}"), 1_700_000_000_000);
            site.send(&users.clone().map(view).collect::<Vec<_>>());
        }
        site.scale_both(1);
        site.settle();
        for (post, _) in &damage {
            assert_eq!(site.count(post), (users.end, users.end), "{post}");
        }
    };
    let mut site = Site::shared();
    site.init_with_known_key();
    send(&mut site, 0..30);

    site.scale(Program::Abacus, 0);
    let mut damaged = Vec::new();
    for (post, junk) in &damage {
        let row = "post_id = ? AND period = ? AND community = ''";
        let rows = format!("SELECT writer, bytes, WRITETIME(bytes) FROM {{keyspace}}.sketches WHERE {row}");
        for (writer, bytes, written) in site.tables.rows::<(i64, Vec<u8>, i64)>(&rows, (post, Tables::LIFE)) {
            let [views, _, notes] = Tables::parts(&bytes);
            let bytes = [&bytes[..2], &(junk.len() as u16).to_be_bytes(), views, junk, notes].concat();
            let update = format!(
                "UPDATE {{keyspace}}.sketches USING TIMESTAMP ? SET bytes = ? WHERE {row} AND writer = ?"
            );
            site.tables.execute(&update, (written + 1, &bytes, post, Tables::LIFE, writer));
            damaged.push((post, bytes));
        }
        assert!(damaged.iter().any(|(it, _)| *it == post), "{post} had no row to damage");
    }
    send(&mut site, 30..35);

    assert!(site.metric(Program::Abacus, "views_damaged_sketches_total") >= 2.0);
    site.service(Program::Abacus).wait_for_log("damaged");
    for (post, bytes) in damaged {
        let cql = "SELECT bytes FROM {keyspace}.damaged WHERE post_id = ?";
        assert!(site.tables.rows::<(Vec<u8>,)>(cql, (post,)).contains(&(bytes,)), "{post}'s bytes");
    }

    // The repair is stored, not only remembered.
    site.scale(Program::Abacus, 0);
    send(&mut site, 35..40);
    assert_eq!(site.metric(Program::Abacus, "views_damaged_sketches_total"), 0.0);
}
