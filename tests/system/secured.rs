//! Servers that want TLS and a login, and that allow only what `docs/operations.md` grants.

mod cassandra;
mod grants;
mod kafka;
mod redis;
mod schema;
pub mod servers;

use std::fs;

use harness::{Program, Run, Site};
use testkit::workload::{View, days_ago};

use servers::{PASSWORD, secured};

const WRONG_PASSWORD: &str = "n0t-the-Passw0rd";

/// Has both services count a view, and reads the count as an operator would.
#[track_caller]
fn assert_counts(site: &mut Site) {
    let post = format!("t3_{}", fastrand::u32(..));
    site.scale_both(1);
    site.send([&View { community: Some("rust".into()), ..View::new(&post, "ann", days_ago(1)) }]);
    site.settle();
    assert_eq!(secured().views(&site.namespace, &post), Some(1));
    site.scale_both(0);
}

/// `viewctl` must fail with every one of `words`, and with no password.
#[track_caller]
fn assert_refused(site: &Site, args: &[&str], words: &[&str]) {
    let Run { code, stdout, stderr } = site.run("viewctl", args);
    assert_eq!(code, Some(1), "{stdout}{stderr}");
    assert_explains(&(stdout + &stderr), words);
}

/// A service must stay alive, and say in its log and at `/readyz` why it is not ready.
#[track_caller]
fn assert_waits(site: &Site, program: Program, words: &[&str]) {
    let service = site.spawn(program, &[]);
    assert_explains(&service.wait_for_log("waiting"), words);
    let (status, reason) = service.get("/readyz").unwrap();
    assert_eq!((status, service.get("/livez").unwrap().0), (503, 200));
    assert_explains(&reason, words);
}

#[track_caller]
fn assert_explains(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.to_lowercase().contains(&word.to_lowercase()), "no {word:?} in: {message}");
    }
    assert_no_secret(message);
}

#[track_caller]
fn assert_no_secret(text: &str) {
    let key = fs::read_to_string(&secured().client.key).unwrap();
    for secret in [PASSWORD, WRONG_PASSWORD, key.lines().nth(2).unwrap()] {
        let as_bytes = format!("{:?}", secret.as_bytes());
        let shows = |line: &&str| line.contains(secret) || line.contains(as_bytes.trim_matches(['[', ']']));
        assert_eq!(text.lines().find(shows), None);
    }
}

#[test]
fn every_command_works_with_the_documented_grants_and_shows_no_secret() {
    let mut site = secured().initialised_site();
    site.set("log.level", "trace");
    site.scale_both(1);
    site.write("views.jsonl", View::new("t3_a", "ann", days_ago(1)).to_json());
    site.topics.send([harness::Raw::bytes("not an event")]);
    site.settle();

    let commands: [&[&str]; 10] = [
        &["check"],
        &["init"],
        &["adjust", "t3_a", "--views", "5", "--viewers", "5"],
        &["remove", "t3_b"],
        &["get", "--live", "t3_a"],
        &["history", "t3_a"],
        &["top", "rust"],
        &["dead", "resend"],
        &["count", "--recent", "10"],
        &["status"],
    ];
    for command in commands {
        let Run { code, stdout, stderr } = site.run("viewctl", command);
        assert_eq!(code, Some(0), "viewctl {command:?}: {stdout}{stderr}");
        assert_no_secret(&(stdout + &stderr));
    }
    site.settle();
    assert_eq!(secured().views(&site.namespace, "t3_a"), Some(5));
    for service in &site.services {
        assert_eq!(service.metric("views_errors_total"), 0.0);
        assert_no_secret(&service.process.log());
        assert_no_secret(&service.get("/metrics").unwrap().1);
    }
}

#[test]
fn status_names_every_server_that_refuses_its_password() {
    let mut site = secured().initialised_site();
    for server in ["kafka", "redis", "cassandra"] {
        site.set(&format!("{server}.password"), WRONG_PASSWORD);
    }
    assert_refused(&site, &["status"], &["not working: kafka, redis, cassandra"]);
}
