//! `docker-compose.yml`, as Compose itself reads it.

use std::fs::{self, File};
use std::process::Command;

use harness::{Program, Service, Site, eventually};
use serde_json::Value;
use testkit::{output_of, tools};

use super::container::{Container, Surroundings};
use super::{items, text};
use crate::manual;

fn services() -> Value {
    let mut compose = tools::command("docker-compose").unwrap();
    let config = output_of(compose.current_dir(manual::path("")).args(["config", "--format=json"]));
    // Compose prints a dollar sign doubled, as it is written.
    serde_json::from_str::<Value>(&config.unwrap().replace("$$", "$")).unwrap()["services"].take()
}

fn container(service: &Value, surroundings: &Surroundings) -> Container {
    let variables = service["environment"].as_object().unwrap().iter();
    let variables = variables.map(|(name, value)| (name.as_str(), text(value)));
    let container = Container::new(items(&service["command"]).map(text), variables, surroundings);
    for volume in items(&service["volumes"]) {
        let files = fs::read_dir(text(&volume["source"])).unwrap().flatten();
        let files = files
            .map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()));
        container.mount(text(&volume["target"]), &files.collect());
    }
    container
}

fn check_health(definition: &Value, service: &Service) -> anyhow::Result<String> {
    let port = definition["ports"][0]["target"].to_string();
    let words: Vec<_> = items(&definition["healthcheck"]["test"]).map(text).collect();
    let ["CMD", program, ref args @ ..] = words[..] else { panic!("{words:?} needs a shell") };
    let args = args.iter().map(|arg| arg.replace(&port, &service.address.port().to_string()));
    output_of(Command::new(program).args(args))
}

#[test]
fn ports_are_published_on_loopback_only_and_servers_keep_their_data() {
    let services = services();
    for name in ["kafka", "redis", "cassandra", "nazar", "abacus"] {
        let hosts: Vec<_> = items(&services[name]["ports"]).map(|port| &port["host_ip"]).collect();
        assert_eq!(hosts, ["127.0.0.1"], "{name}");
        assert!(services[name]["healthcheck"]["test"].is_array(), "{name}");
    }
    for name in ["kafka", "redis", "cassandra"] {
        assert_eq!(services[name]["volumes"][0]["type"], "volume", "{name}");
    }
}

#[test]
fn the_services_become_healthy_and_count_the_sample() {
    let (services, mut site) = (services(), Site::shared());
    let surroundings = Surroundings::of(&site, ["kafka:19092", "redis:6379", "cassandra:9042"]);
    let containers = Program::BOTH.map(|program| container(&services[program.name()], &surroundings));
    for (program, container) in Program::BOTH.into_iter().zip(&containers) {
        let definition = &services[program.name()];
        let service = container.start(program, definition["ports"][0]["target"].as_u64().unwrap());
        service.wait_for_log("run `viewctl init`");
        check_health(definition, &service).unwrap_err();
        site.services.push(service);
    }
    container(&services["init"], &surroundings).run_to_its_end();
    for service in &site.services {
        eventually("the health check to pass", || check_health(&services[service.program.name()], service));
    }

    let [nazar, _] = &containers;
    let sample = manual::path("examples/views.jsonl");
    output_of(nazar.exec(&["viewctl", "send", "-"]).stdin(File::open(&sample).unwrap())).unwrap();
    site.settle();
    output_of(&mut nazar.exec(&["viewctl", "status"])).unwrap();
    let offline = site.viewctl_json(&["count", sample.to_str().unwrap()]);
    assert_eq!(site.tables.counts().len(), items(&offline["posts"]).count());
}
