//! What the engine spares Cassandra, and how soon it writes.

use abacus::Detail;
use abacus::engine::Setup;
use abacus::stores::Store;
use common::Fault;

use crate::now;
use crate::oracle::FIRST_HOUR;
use crate::process::setup;
use crate::site::{Site, finish, items, view, views};

#[test]
fn a_live_post_that_memory_cannot_hold_is_read_from_cassandra_only_once() {
    let mut site = Site::new(0);
    site.store(views(0..10));
    site.world.posts_read.set(0);
    assert_eq!(site.store(views(10..20)).counts.views, 20);
    assert_eq!(site.world.posts_read.get(), 1);
}

#[test]
fn catching_up_with_a_backlog_reads_nothing_from_cassandra() {
    let mut site = Site::new(0);
    site.store(views(0..10));
    site.world.posts_read.set(0);
    site.apply([view("a", 10, FIRST_HOUR, false)]);
    finish(site.engine.catch_up());
    assert_eq!((site.flush().counts.views, site.world.posts_read.get()), (11, 0));
}

#[test]
fn a_written_post_rests_in_memory_for_some_flushes() {
    for (idle_flushes, reads) in [(0, 0), (6, 0), (7, 1)] {
        let mut site = Site::new(1 << 20);
        site.store(views(0..10));
        assert!(!site.engine.has_work());
        (0..idle_flushes).for_each(|_| _ = site.flush());
        site.world.cache.borrow_mut().images.clear();
        site.world.posts_read.set(0);
        site.apply(views(10..20));
        assert_eq!((site.flush().counts.views, site.world.posts_read.get()), (20, reads));
    }
}

#[test]
fn with_totals_alone_a_flush_leaves_redis_two_sketches_that_serve_the_next() {
    for spare_bytes in [0, 1 << 20] {
        let detail = Detail { history: false, top: false };
        let mut site = Site::with(Setup { detail, ..setup(1, 1, spare_bytes) });
        for total in [30, 60, 90] {
            site.apply(views(total - 30..total));
            assert_eq!(site.flush().counts.views, total);
            assert!(site.world.cache.borrow().images["a"].rest.is_empty());
        }
        assert_eq!(site.world.posts_read.get(), 1);
    }
}

#[test]
fn a_batch_that_fails_over_and_over_takes_no_more_memory_and_is_counted_once() {
    let mut site = Site::with(Setup { most_bytes: 8000, ..setup(1, 1, 0) });
    site.apply(views(0..1));
    for _ in 0..100 {
        let batch = items(views(1..50)).chain([Err(Fault::Blocked("injected".into()))]);
        finish(async { Ok(site.engine.apply(batch).await.unwrap_err()) });
    }
    assert!(site.engine.has_room());
    site.apply(views(1..50));
    assert_eq!(site.flush().counts.views, 50);
}

#[test]
fn a_flush_keeps_to_short_steps_through_a_lull_in_live_views() {
    for (live, steps) in [(true, 4), (false, 1)] {
        let mut site = Site::new(0);
        site.apply((0..1000).map(|post| view(&post.to_string(), 0, FIRST_HOUR, live)));
        site.engine.begin_flush();
        assert_eq!((1..).find(|_| finish(site.engine.flush_some())), Some(steps));
    }
}

#[test]
fn a_live_view_joins_the_flush_under_way_if_its_turn_is_still_to_come() {
    let mut site = Site::new(0);
    let posts = |name: &str, count| (0..count).map(|post| format!("{name}_{post}")).collect::<Vec<_>>();
    site.apply(posts("early", 500).iter().map(|post| view(post, 0, FIRST_HOUR, true)));
    site.engine.begin_flush();
    assert!(!finish(site.engine.flush_some()), "a step takes half of them");
    site.apply(posts("late", 100).iter().map(|post| view(post, 0, FIRST_HOUR, true)));
    while !finish(site.engine.flush_some()) {}

    let is_written = |post: &String| now(site.world.store.published(post)).counts.views == 1;
    assert!((30..70).contains(&posts("late", 100).into_iter().filter(is_written).count()));
}
