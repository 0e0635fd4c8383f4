//! A service that cannot work yet says why, and waits.

use common::Server;
use harness::{Program, Site, eventually};
use testkit::servers::Addresses;
use testkit::workload::{View, now};
use testkit::{free_port, loopback};

#[test]
fn a_service_started_before_init_says_what_to_run_and_waits() {
    let mut site = Site::shared();
    site.scale_both(1);
    for service in &site.services {
        service.wait_for_log("viewctl init");
        assert_eq!((service.get("/livez").unwrap().0, service.get("/readyz").unwrap().0), (200, 503));
    }

    site.init();
    site.send([&View::new("post", "ann", now())]);
    site.settle();
    assert_eq!(site.count("post"), (1, 1));
    site.services.iter().for_each(|service| service.wait_until_ready());
}

#[test]
fn an_unreachable_server_is_named_by_its_address() {
    let mut site = Site::shared();
    site.init();
    let (servers, nowhere) = (site.servers, loopback(free_port().unwrap()));
    let cases = [
        (Server::Kafka, Addresses { kafka: nowhere, ..servers }, &Program::BOTH[..]),
        (Server::Redis, Addresses { redis: nowhere, ..servers }, &Program::BOTH[..]),
        (Server::Cassandra, Addresses { cassandra: nowhere, ..servers }, &[Program::Abacus]),
    ];
    for (server, addresses, programs) in cases {
        site.set("kafka.brokers", vec![addresses.kafka.to_string()]);
        site.set_redis(addresses.redis);
        site.set_cassandra(addresses.cassandra);
        let services: Vec<_> = programs.iter().map(|&program| site.spawn(program, &[])).collect();

        let init = site.run("viewctl", &["init"]);
        assert_eq!(init.code, Some(1), "{init:?}");
        assert!(init.stderr.contains(&format!("{server:?} at {nowhere}")), "{init:?}");

        for mut service in services {
            service.wait_for_log(&format!("{server:?} at {nowhere}"));
            eventually("/readyz to name the server", || service.held_up_by(server));
            assert_eq!(service.get("/livez").unwrap().0, 200);
            service.stop();
        }
    }
}

#[test]
fn a_bad_setting_is_named_by_its_key() {
    let mut site = Site::shared();
    site.set("abacus.flush_interval", "10");
    for (program, args) in [("nazar", &[][..]), ("abacus", &[]), ("viewctl", &["init"])] {
        let run = site.run(program, args);
        assert_eq!(run.code, Some(1), "{program}: {run:?}");
        assert!(run.stderr.contains("abacus.flush_interval"), "{program}: {run:?}");
    }
}
