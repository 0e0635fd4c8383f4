use harness::{Program, Site};

use super::servers::{secured, trust};
use super::{WRONG_PASSWORD, assert_counts, assert_refused, assert_waits};

/// Where no password is asked for, but a certificate is.
fn on_the_tls_listener() -> Site {
    let mut site = secured().initialised_site();
    site.unset("kafka.username");
    site.unset("kafka.password");
    site.set("kafka.brokers", secured().kafka_tls.to_string());
    site
}

#[test]
fn each_mechanism_takes_the_right_password_and_names_a_wrong_one() {
    let server = format!("Kafka at {}", secured().kafka_sasl);
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let mut site = secured().initialised_site();
        site.set("kafka.mechanism", mechanism);
        assert_counts(&mut site);

        site.set("kafka.password", WRONG_PASSWORD);
        assert_refused(&site, &["init"], &[&server, "authentication failed"]);
    }
}

#[test]
fn a_service_with_a_wrong_password_waits_and_says_why() {
    let mut site = secured().site();
    site.set("kafka.password", WRONG_PASSWORD);
    assert_waits(
        &site,
        Program::Nazar,
        &[&format!("Kafka at {}", secured().kafka_sasl), "authentication failed"],
    );
}

#[test]
fn a_client_certificate_stands_for_the_account() {
    let mut site = on_the_tls_listener();
    assert_refused(&site, &["init"], &[&format!("Kafka at {}", secured().kafka_tls), "certificate"]);

    secured().identify(&mut site, "kafka");
    assert_counts(&mut site);
}

#[test]
fn a_broker_from_an_unknown_authority_is_refused() {
    let mut site = secured().site();
    trust(&mut site, "kafka", &secured().stranger);
    let server = format!("Kafka at {}", secured().kafka_sasl);
    assert_refused(&site, &["init"], &[&server, "certificate verify failed"]);
}

#[test]
fn a_certificate_for_another_host_is_refused() {
    let (_impostor, address) = secured().other_redis("DNS:elsewhere.example", "no");
    let mut site = secured().site();
    site.set("kafka.brokers", address.to_string());
    assert_refused(&site, &["init"], &[&format!("Kafka at {address}"), "certificate verify failed"]);
}

#[test]
fn an_account_that_may_not_create_topics_is_told_so() {
    let site = secured().site();
    assert_refused(&site, &["init"], &["Kafka at", &site.topics.raw, "authorization failed"]);
}

#[test]
fn options_are_passed_on_to_the_client() {
    let mut site = on_the_tls_listener();
    let client = &secured().client;
    site.set("kafka.options.ssl_certificate_location", client.certificate.to_str().unwrap());
    site.set("kafka.options.ssl_key_location", client.key.to_str().unwrap());
    site.init();
}
