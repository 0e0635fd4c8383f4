//! Gives a namespace the very grants that `docs/operations.md` lists.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Mutex, PoisonError};

use harness::block_on;
use testkit::servers::redis;

use super::servers::{PASSWORD, Secured};
use crate::manual;

const PAGE: &str = "docs/operations.md";

pub fn apply(servers: &Secured, namespace: &str) {
    // Two tests must not both find a role missing.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);

    for row in manual::rows(&manual::section(PAGE, "Kafka's grants")) {
        let [account, resources, operations] = row[..] else { panic!("{row:?} is no grant") };
        let kind = resources.split(' ').next().unwrap();
        for name in manual::code(resources) {
            for operation in operations.split(", ") {
                let name = name.replace("views.", &format!("{namespace}."));
                allow_in_kafka(servers.plain.kafka, manual::code(account)[0], operation, kind, &name);
            }
        }
    }

    let command = manual::blocks(&manual::section(PAGE, "Redis's grants"), "text")[0].trim().to_owned();
    let command = command.replace("PASSWORD", PASSWORD).replace("~views:", &format!("~{namespace}:"));
    redis::call(servers.plain.redis, &command).unwrap();

    execute(servers, &cassandra_block(0, namespace));
}

/// The block with the services' grants is the first, and the readers' the second.
pub fn cassandra_block(index: usize, keyspace: &str) -> String {
    manual::blocks(&manual::section(PAGE, "Cassandra's grants"), "sql")[index]
        .replace("KEYSPACE views", &format!("KEYSPACE {keyspace}"))
        .replace("views.", &format!("{keyspace}."))
        .replace("'PASSWORD'", &format!("'{PASSWORD}'"))
        .replace("'datacenter1': 3", "'datacenter1': 1")
}

pub fn execute(servers: &Secured, script: &str) {
    for statement in statements(script) {
        block_on(servers.superuser.query_unpaged(statement.as_str(), ())).expect(&statement);
    }
}

pub fn statements(script: &str) -> Vec<String> {
    let code: Vec<_> = script.lines().map(|line| line.split("--").next().unwrap()).collect();
    code.join("\n").split(';').map(str::trim).filter(|cql| !cql.is_empty()).map(String::from).collect()
}

/// Version 1 of Kafka's CreateAcls request, which rdkafka does not offer.
fn allow_in_kafka(broker: SocketAddr, account: &str, operation: &str, kind: &str, name: &str) {
    const CREATE_ACLS: i16 = 30;
    const LITERAL: u8 = 3;
    const PREFIXED: u8 = 4;
    const ALLOW: u8 = 3;
    let number = |word| match word {
        "topic" | "topics" => 2,
        "groups" | "Read" => 3,
        "Write" => 4,
        "Create" => 5,
        "Describe" => 8,
        "DescribeConfigs" => 10,
        _ => panic!("{word:?} is no resource or operation"),
    };
    let string = |text: &str| [&(text.len() as i16).to_be_bytes(), text.as_bytes()].concat();
    let (version, request_id, count) = (1_i16.to_be_bytes(), 0_i32.to_be_bytes(), 1_i32.to_be_bytes());
    let request = [
        &CREATE_ACLS.to_be_bytes()[..],
        &version,
        &request_id,
        &string("tests"),
        &count,
        &[number(kind)],
        &string(name),
        &[if name.ends_with('.') { PREFIXED } else { LITERAL }],
        &string(&format!("User:{account}")),
        &string("*"),
        &[number(operation), ALLOW],
    ]
    .concat();

    let mut stream = TcpStream::connect(broker).unwrap();
    stream.write_all(&[&(request.len() as i32).to_be_bytes(), &request[..]].concat()).unwrap();
    // The length, the request's id, the throttle time and the count come before the error code.
    let mut reply = [0; 18];
    stream.read_exact(&mut reply).unwrap();
    assert_eq!(reply[16..], [0, 0], "Kafka refused {account} {operation} on {name}");
}
