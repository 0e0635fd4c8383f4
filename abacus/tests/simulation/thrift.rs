//! What the engine spares Cassandra, and how soon it writes.

use abacus::stores::Store;

use crate::now;
use crate::oracle::FIRST_HOUR;
use crate::site::{Site, finish, view, views};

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
