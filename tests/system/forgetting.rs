//! G4, and the order of arrival: the two things that can change a count, and by how much.

use ::redis::Commands;
use harness::{Site, redis_client};
use testkit::servers::{Server, redis};
use testkit::workload::{MINUTE, View, days_ago};

fn at_minute(post: &str, minute: i64) -> View {
    View::new(post, "ann", days_ago(1) + minute * MINUTE)
}

/// With a Redis for Nazar alone.
fn forgetful_site(rules: Option<&str>) -> (Site, Server) {
    let redis = redis::start(&Default::default()).unwrap();
    let mut site = Site::shared();
    site.set("nazar.redis.url", format!("redis://{}", redis.address()));
    rules.into_iter().for_each(|rules| site.set_rules(rules));
    site.start();
    (site, redis)
}

#[test]
fn with_nazars_keys_lost_repeats_add_at_most_one_view_per_slice() {
    let (mut site, redis) = forgetful_site(None);
    // All within a window of the first, but in two slices.
    for (minute, views) in [(20, 1), (25, 1), (29, 1), (30, 2), (45, 2)] {
        site.send([&at_minute("post", minute)]);
        site.settle();
        assert_eq!(site.count("post"), (views, 1), "after the view at minute {minute}");
        redis_client(redis.address()).flushall::<()>().unwrap();
    }
    let flagged = site.topics.read(&site.topics.flagged);
    assert!(flagged.iter().all(|event| event.json()["countable"] == true), "Nazar did not forget");
}

#[test]
fn with_nazars_keys_lost_a_limit_starts_afresh() {
    let rules = "[[rule]]\nname = 'binge'\nkind = 'limit'\nkey = 'viewer'\nmax = 2\nwindow = '1h'";
    let (mut site, redis) = forgetful_site(Some(rules));
    for posts in [["a", "b", "c"], ["d", "e", "f"]] {
        site.send_in_order(&posts.map(|post| at_minute(post, 0)));
        site.settle();
        redis_client(redis.address()).flushall::<()>().unwrap();
    }
    assert_eq!(site.tables.counts().into_keys().collect::<Vec<_>>(), ["a", "b", "d", "e"]);
}

#[test]
fn of_competing_views_the_first_to_arrive_wins() {
    let mut site = Site::running();
    let orders =
        [("forwards", [0, 20, 40], 2), ("backwards", [40, 20, 0], 2), ("middle first", [20, 0, 40], 1)];
    for (post, minutes, _) in orders {
        site.send_in_order(&minutes.map(|minute| at_minute(post, minute)));
    }
    site.settle();
    for (post, _, views) in orders {
        assert_eq!(site.count(post), (views, 1), "{post}");
    }
}
