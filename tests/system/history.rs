//! Views by hour, and the lists that are made with them.

use harness::{Program, Site};
use serde_json::json;
use testkit::workload::{DAY, HOUR, MINUTE, Truth, View, Workload};

/// With fixed times and a known hash key, every run gets the same estimates.
pub const MIDNIGHT: i64 = 1_704_067_200_000;

/// As `viewctl` prints a time in JSON.
pub fn iso(time: i64) -> String {
    jiff::Timestamp::from_millisecond(time).unwrap().to_string()
}

/// So many readers of a post in the community `rust`, each new to it.
pub fn readers(post: &str, count: usize, time: i64) -> Vec<View> {
    let view =
        |user| View { community: Some("rust".into()), ..View::new(post, format!("{time}-{user}"), time) };
    (0..count).map(view).collect()
}

pub fn running(mut site: Site, instances: usize) -> Site {
    site.init_with_known_key();
    site.scale_both(instances);
    site
}

#[test]
fn three_days_sent_as_a_backlog_through_two_instances_land_in_their_hours_and_lists() {
    let workload =
        Workload { posts: 300, users: 200_000, start: MIDNIGHT, hours: 72, ..Workload::new(6, 200_000) };
    let views: Vec<_> = workload.views().collect();
    let truth = Truth::of(&views);
    let mut site = Site::shared();
    site.init_with_known_key();
    // Started first, or one of each could work off the backlog before the other had joined.
    site.scale_both(2);
    for program in Program::BOTH {
        site.wait_for_metric_above(program, "views_rebalances_total", 1.0);
    }
    site.send(&views);
    site.settle();
    assert!(
        site.services.iter().all(|service| service.metric("views_records_total") > 0.0),
        "one did no work"
    );

    let history = site.tables.history();
    let exact = truth
        .posts
        .iter()
        .flat_map(|(id, post)| post.hours().map(|(hour, views)| ((id.clone(), hour), views)));
    let exact: Vec<_> = exact.collect();
    assert!(history.keys().eq(exact.iter().map(|(key, _)| key)), "the hours that have views");
    for (key, views) in &exact {
        let error = history[key].abs_diff(*views as i64) as f64;
        assert!(error <= (*views as f64 * 0.035).max(5.0), "{key:?} has {}, not {views}", history[key]);
    }
    for (id, post) in truth.posts.iter().filter(|(_, post)| post.views() >= 1000) {
        let sum: i64 = post.hours().map(|(hour, _)| history[&(id.clone(), hour)]).sum();
        assert!(
            sum.abs_diff(post.views() as i64) <= post.views() / 100,
            "{id}'s hours sum to {sum}, not {}",
            post.views()
        );
    }

    let lists = site.tables.lists();
    assert_eq!(lists.len(), 9, "three communities, three days");
    for ((community, day), listed) in &lists {
        let exact = truth.busiest(community, *day);
        for (rank, (post, _)) in listed[..10].iter().enumerate() {
            // Two posts may change places only if they are within the sketch's error of each other.
            let (views, due) = (exact.iter().find(|it| it.0 == post).unwrap().1, exact[rank].1);
            assert!(
                views.abs_diff(due) as f64 <= due as f64 * 0.03,
                "{community} has {post} at {rank}: {exact:?}"
            );
        }
    }
}

#[test]
fn a_late_view_lands_in_the_hour_when_it_happened() {
    let mut site = running(Site::shared(), 1);
    let day = MIDNIGHT;
    site.send(&[readers("a", 4, day + HOUR - 1), readers("a", 2, day + HOUR), readers("b", 1, day)].concat());
    site.settle();
    site.scale(Program::Abacus, 0);
    site.scale(Program::Abacus, 1);
    site.send(&[readers("a", 1, day + DAY), readers("a", 4, day + 5 * MINUTE)].concat());
    site.settle();

    let hours = [(day, 8), (day + HOUR, 2), (day + DAY, 1)]
        .map(|(hour, views)| json!({"hour": iso(hour), "views": views}));
    assert_eq!(site.viewctl_json(&["history", "a"]), json!({"post_id": "a", "hours": hours}));
    let chart = site.viewctl(&["history", "a"]);
    let bars: Vec<_> = chart.lines().map(|line| line.matches('█').count()).collect();
    assert_eq!(bars, [0, 48, 12, 0, 6, 0], "{chart}");
    assert_eq!(site.viewctl_json(&["history", "a", "--hours", "24"])["hours"], json!([]));

    for (seconds,) in site.tables.rows::<(i32,)>("SELECT TTL(views) FROM {keyspace}.history", ()) {
        assert!(
            (44 * DAY..=46 * DAY).contains(&(i64::from(seconds) * 1000)),
            "an hour is kept for {seconds} s"
        );
    }
}

#[test]
fn history_and_lists_can_each_be_switched_off() {
    let mut site = Site::shared();
    site.init_with_known_key();
    site.scale(Program::Nazar, 1);
    let day = MIDNIGHT;
    for (post, history, top) in [("neither", false, false), ("history", true, false), ("top", false, true)] {
        site.set("abacus.history", history);
        site.set("abacus.top", top);
        site.scale(Program::Abacus, 1);
        site.send(&readers(post, 3, day));
        site.settle();
        site.scale(Program::Abacus, 0);
        assert_eq!(site.count(post), (3, 3));
    }
    assert_eq!(site.tables.history(), [(("history".into(), day), 3)].into());
    assert_eq!(site.tables.lists(), [(("rust".into(), day), vec![("top".into(), 3)])].into());
    let sketches = site.tables.sketches().into_keys().map(|(post, ..)| post).collect::<Vec<_>>();
    assert_eq!(sketches, ["history", "history", "neither", "top", "top"], "what is off costs nothing");
    assert!(site.run("viewctl", &["history", "top"]).stderr.contains("abacus.history is off"));
}
