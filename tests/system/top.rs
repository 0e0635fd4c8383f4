//! A community's busiest posts.

use harness::Site;
use serde_json::json;
use testkit::workload::{DAY, View};

use crate::history::{MIDNIGHT, iso, readers, running};

#[test]
fn of_100_000_posts_spread_over_two_instances_one_row_lists_the_busiest_100() {
    let mut site = running(Site::shared(), 2);
    let day = MIDNIGHT;
    let crowd = (0..100_000).flat_map(|post| readers(&format!("quiet_{post}"), 1, day));
    // The first of their views come before the crowd and the rest after it, so they have to climb into the list.
    let busy = |time, count: fn(usize) -> usize| {
        (0..100).flat_map(move |post| readers(&format!("busy_{post}"), count(post), time))
    };
    site.send(&busy(day, |_| 1).chain(crowd).collect::<Vec<_>>());
    site.settle();
    site.send(&busy(day + 1, |post| 3 + post / 10).collect::<Vec<_>>());
    site.settle();

    let lists = site.tables.lists();
    assert_eq!(lists.keys().collect::<Vec<_>>(), [&("rust".to_owned(), day)]);
    let list = lists.values().next().unwrap();
    assert!(list.len() == 100 && list.is_sorted_by(|a, b| a.1 >= b.1), "{list:?}");
    for (post, views) in list {
        let number: i64 = post.strip_prefix("busy_").unwrap_or_else(|| panic!("{list:?}")).parse().unwrap();
        assert!(views.abs_diff(4 + number / 10) <= 1, "{post} has {views}");
    }
}

#[test]
fn a_list_holds_one_utc_day_of_one_community() {
    let mut site = running(Site::shared(), 1);
    let day = MIDNIGHT;
    let elsewhere = |community: Option<&str>, time| {
        let moved = |view| View { community: community.map(String::from), ..view };
        readers("b", 5, time).into_iter().map(moved).collect()
    };
    let views = [
        readers("a", 3, day),
        readers("b", 2, day + DAY - 1),
        readers("b", 9, day + DAY),
        elsewhere(Some("go"), day + 1),
        elsewhere(None, day + 2),
    ];
    site.send(&views.concat());
    site.settle();
    assert_eq!(site.tables.lists().len(), 3, "views with no community are in no list");

    let date = &iso(day)[..10];
    let posts = json!([{"post_id": "a", "views": 3}, {"post_id": "b", "views": 2}]);
    assert_eq!(
        site.viewctl_json(&["top", "rust", "--day", date]),
        json!({"community": "rust", "day": date, "posts": posts})
    );
    assert_eq!(site.viewctl(&["top", "go", "--day", date]), "rank  views  post\n   1      5  b\n");
    assert_eq!(site.viewctl_json(&["top", "rust"])["posts"], json!([]));
}
