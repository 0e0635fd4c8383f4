//! G7: choosing ids inflates a count no more than sending that many ids would.

use std::thread;

use event::Viewer;
use event::flagged::Countable;
use harness::{Site, is_close, redis_client};
use sketch::{REGISTERS, Register, Sketch};
use testkit::workload::View;

const CANDIDATES: u32 = 3_000_000;

/// For each register, the id that scores highest in it. Where `score` is right, these count as millions.
fn best_ids(score: impl Fn(&str) -> Register) -> Vec<String> {
    let mut best = vec![(0, 0); REGISTERS];
    for id in 0..CANDIDATES {
        let register = score(&id.to_string());
        best[register.index()] = best[register.index()].max((register.rank(), id));
    }
    let ids: Vec<_> = best.into_iter().map(|(_, id)| id.to_string()).collect();
    assert!(is_close(
        ids.iter().map(|id| score(id)).collect::<Sketch>().estimate() as i64,
        CANDIDATES.into()
    ));
    ids
}

fn send(site: &Site, post: &str, ids: &[String]) {
    site.send(&ids.iter().map(|id| View::new(post, id, 1_700_000_000_000)).collect::<Vec<_>>());
}

#[track_caller]
fn assert_not_inflated(site: &Site, post: &str) {
    let count = site.count(post);
    assert!(is_close(count.views, 16_384) && is_close(count.viewers, 16_384), "{post}: {count:?}");
}

#[test]
fn ids_chosen_under_redis_s_public_hash_count_as_no_more_than_they_are() {
    let mut site = Site::shared();
    site.init_with_known_key();
    site.scale_both(1);
    let ids = best_ids(|id| Register::of(id.as_bytes()));
    send(&site, "post", &ids);
    site.settle();
    assert_not_inflated(&site, "post");

    let (mut redis, plain) = (redis_client(site.servers.redis), format!("{}:plain", site.namespace));
    let (count,): (u64,) = redis::pipe()
        .pfadd(&plain, &ids)
        .ignore()
        .pfcount(&plain)
        .del(&plain)
        .ignore()
        .query(&mut redis)
        .unwrap();
    assert!(count > 2_000_000, "a plain PFADD of the same ids counts {count}");
}

/// Watching a post's count for long enough reveals what the key does on that post, so the attacker is given it.
#[test]
fn ids_chosen_on_one_post_inflate_neither_another_post_nor_another_installation() {
    let [mut site, mut other] = [Site::shared(), Site::shared()];
    site.init_with_known_key();
    other.init();
    let key = abacus::HashKey(site.tables.hash_key().try_into().unwrap());
    let ids = best_ids(|id| {
        let viewer = Viewer::User(id.into()).digest();
        let view =
            Countable { post: "watched".into(), viewer, time: 0, window: None, received: 0, community: None };
        let [_, among_viewers] = key.registers(&view);
        among_viewers
    });
    send(&site, "watched", &ids);
    send(&site, "another", &ids);
    send(&other, "watched", &ids);
    for site in [&mut site, &mut other] {
        site.scale_both(1);
        site.settle();
    }

    assert!(
        site.count("watched").viewers > 2_000_000,
        "the attack is no test unless it works where it was made"
    );
    assert_not_inflated(&site, "another");
    // This key is new each time, so the bound is wide.
    assert!(other.count("watched").viewers < 18_000);
}

#[test]
fn inits_at_once_end_with_one_key_and_none_replaces_it() {
    let site = Site::shared();
    let mut inits = [(); 2].map(|()| site.command("viewctl"));
    let tables = &site.tables;
    let keys = thread::scope(|scope| {
        let runs = inits.each_mut().map(|init| {
            scope.spawn(move || {
                testkit::output_of(init.arg("init")).unwrap();
                tables.hash_key()
            })
        });
        runs.map(|run| run.join().unwrap())
    });
    site.init();
    assert!(keys.iter().all(|key| *key == site.tables.hash_key()));
}

#[test]
fn init_refuses_to_make_a_key_where_counts_exist() {
    let mut site = Site::running();
    send(&site, "post", &["ann".into()]);
    site.settle();
    site.tables.execute("TRUNCATE {keyspace}.hash_key", ());

    let init = site.run("viewctl", &["init"]);
    assert_eq!(init.code, Some(1), "{init:?}");
    assert!(init.stderr.contains("key"), "{init:?}");
    assert_eq!(site.tables.rows::<(i32,)>("SELECT id FROM {keyspace}.hash_key", ()), []);
}
