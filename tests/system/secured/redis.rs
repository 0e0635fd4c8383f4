use harness::Program;

use super::servers::{PASSWORD, secured, trust};
use super::{WRONG_PASSWORD, assert_counts, assert_refused, assert_waits};

#[test]
fn a_login_in_the_url_works_and_a_wrong_one_is_named() {
    let (mut site, address) = (secured().initialised_site(), secured().redis_tls);
    site.unset("redis.username");
    site.unset("redis.password");
    site.set("redis.url", format!("rediss://views:{PASSWORD}@{address}/2"));
    assert_counts(&mut site);

    site.set("redis.url", format!("rediss://views:{WRONG_PASSWORD}@{address}"));
    let words = [&format!("Redis at {address}"), "password"];
    assert_refused(&site, &["init"], &words);
    for program in Program::BOTH {
        assert_waits(&site, program, &words);
    }
}

#[test]
fn an_account_without_the_prefix_is_told_so() {
    let mut site = secured().initialised_site();
    site.set("redis.prefix", "theirs");
    assert_refused(&site, &["init"], &[&format!("Redis at {}", secured().redis_tls), "permission"]);
}

#[test]
fn a_server_from_an_unknown_authority_is_refused() {
    let mut site = secured().initialised_site();
    let words = [&format!("Redis at {}", secured().redis_tls), "certificate", "UnknownIssuer"];
    trust(&mut site, "redis", &secured().stranger);
    assert_refused(&site, &["init"], &words);

    // With the system's authorities.
    site.unset("redis.tls");
    assert_refused(&site, &["init"], &words);
}

#[test]
fn a_certificate_for_another_host_is_refused() {
    let (_impostor, address) = secured().other_redis("DNS:elsewhere.example", "no");
    let mut site = secured().initialised_site();
    site.set("redis.url", format!("rediss://{address}"));
    assert_refused(&site, &["init"], &[&format!("Redis at {address}"), "certificate not valid for name"]);
}

#[test]
fn a_client_certificate_is_shown_where_one_is_wanted() {
    let (_server, address) = secured().other_redis("IP:127.0.0.1", "yes");
    let mut site = secured().initialised_site();
    site.unset("redis.username");
    site.unset("redis.password");
    site.set("redis.url", format!("rediss://{address}"));
    assert_refused(&site, &["init"], &[&format!("Redis at {address}")]);

    secured().identify(&mut site, "redis");
    assert_counts(&mut site);
}
