//! A schema that a team applies itself, and one that another release has changed.

use harness::{Program, Site};
use testkit::workload::{View, days_ago};

use super::servers::secured;
use super::{assert_counts, assert_refused, assert_waits, grants};

#[test]
fn a_team_can_make_the_topics_and_apply_the_printed_schema_itself() {
    let mut site = secured().site();
    for topic in [&site.topics.raw, &site.topics.flagged, &site.topics.dead] {
        site.topics.create(topic, 2, &[]);
    }
    grants::execute(secured(), &site.viewctl(&["init", "--print"]));
    assert_waits(&site, Program::Abacus, &["viewctl init"]);

    // As `views`, which may create nothing.
    site.init();
    assert_counts(&mut site);
}

#[test]
fn the_printed_schema_is_the_one_that_init_makes() {
    let (printed, made) = (Site::shared(), Site::shared());
    let apply = printed
        .command("viewctl")
        .args(["init", "--print"])
        .env("VIEWS_CASSANDRA__REPLICATION", "1")
        .output();
    for statement in grants::statements(&String::from_utf8(apply.unwrap().stdout).unwrap()) {
        printed.tables.execute(&statement, ());
    }
    made.init();

    let describe = |site: &Site| -> Vec<String> {
        let rows: Vec<(String, String, String, String)> =
            site.tables.rows("DESCRIBE KEYSPACE {keyspace}", ());
        let tables = rows.into_iter().filter(|(_, kind, ..)| kind == "table");
        tables.map(|(.., cql)| cql.replace(&site.namespace, "")).collect()
    };
    assert!(describe(&made).iter().any(|table| table.starts_with("CREATE TABLE .posts")));
    assert_eq!(describe(&printed), describe(&made));
}

fn set_version(site: &Site, version: i32, needs: i32) {
    let (id,): (i32,) = site.tables.rows("SELECT id FROM {keyspace}.schema_version", ())[0];
    let cql = "UPDATE {keyspace}.schema_version SET version = ?, needs = ? WHERE id = ?";
    site.tables.execute(cql, (version, needs, id));
}

#[test]
fn this_release_runs_on_a_newer_schema_that_allows_it() {
    let mut site = Site::running();
    let count = |site: &mut Site, user| {
        site.send([&View::new("t3_a", user, days_ago(1))]);
        site.settle();
        site.count("t3_a")
    };
    assert_eq!(count(&mut site, "ann"), (1, 1));

    // An upgrade: the next release's init runs while this one's instances do.
    for table in ["posts", "sketches"] {
        site.tables.execute(&format!("ALTER TABLE {{keyspace}}.{table} ADD added_later int"), ());
    }
    set_version(&site, 2, 1);
    assert_eq!(count(&mut site, "bob"), (2, 2));

    // A rollback: this release is deployed again, init and all.
    site.scale_both(0);
    site.start();
    assert_eq!(count(&mut site, "cat"), (3, 3));
    assert_eq!(
        site.tables.rows::<(i32, i32)>("SELECT version, needs FROM {keyspace}.schema_version", ()),
        [(2, 1)]
    );
}

#[test]
fn a_schema_that_needs_a_newer_release_is_refused() {
    let site = Site::shared();
    site.init();
    set_version(&site, 3, 2);
    let words = ["schema", "upgrade"];
    assert_waits(&site, Program::Abacus, &words);
    assert_refused(&site, &["init"], &words);
    assert_refused(&site, &["status"], &words);
}
