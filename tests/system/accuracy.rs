//! How near the stored numbers are to the truth, and how much room they take.

use harness::{Raw, Site, Tables, is_close};
use testkit::servers::redis;

#[test]
fn from_one_viewer_to_two_million_each_number_is_within_3_percent_in_12_kb() {
    const AUDIENCES: [u64; 5] = [1, 10, 1000, 100_000, 2_000_000];
    // Nazar remembers every one of these views, which the shared Redis should not have to.
    let redis = redis::start(&Default::default()).unwrap();
    let mut site = Site::shared();
    site.set_redis(redis.address());
    site.init_with_known_key();
    site.scale_both(1);

    let view = |audience, user| {
        Raw::bytes(format!(r#"{{"post_id":"of_{audience}","user_id":{user},"timestamp":1700000000}}"#))
    };
    site.topics.send(AUDIENCES.into_iter().flat_map(|all| (0..all).map(move |user| view(all, user))));
    site.settle();

    for audience in AUDIENCES {
        let post = format!("of_{audience}");
        let count = site.count(&post);
        assert!(is_close(count.views, audience) && is_close(count.viewers, audience), "{post}: {count:?}");
        assert!(count.views >= count.viewers, "{post}: {count:?}");

        let cql = "SELECT bytes FROM {keyspace}.sketches WHERE post_id = ? AND period = ?";
        let rows = site.tables.rows::<(Vec<u8>,)>(cql, (&post, Tables::LIFE));
        let largest = rows.iter().flat_map(|(bytes,)| Tables::parts(bytes)).map(<[u8]>::len).max().unwrap();
        assert!(largest <= 12_304, "{post} has a sketch of {largest} bytes");
    }
}
