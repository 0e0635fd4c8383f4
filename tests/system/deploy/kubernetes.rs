//! The manifests go through a real control plane, and the pods that come out of it are run.

use std::fs;

use anyhow::ensure;
use harness::{Program, Service, Site, eventually};
use serde_json::Value;
use testkit::output_of;
use testkit::workload::{View, days_ago};

use super::cluster::Cluster;
use super::container::{Container, Files, Surroundings};
use super::{items, text};
use crate::manual;
use crate::secured::servers::{PASSWORD, secured};

struct Pod {
    spec: Value,
    container: Container,
}

impl Pod {
    fn new(cluster: &Cluster, name: &str, replicas: usize, surroundings: &Surroundings) -> Self {
        let spec = cluster.pod(name, replicas)["spec"].take();
        let main = &spec["containers"][0];
        assert_eq!(text(&main["image"]).split_once(':').unwrap().1, env!("CARGO_PKG_VERSION"));
        let command = items(&main["command"]).chain(items(&main["args"])).map(text);
        let variables =
            items(&main["env"]).map(|variable| (text(&variable["name"]), text(&variable["value"])));
        let pod = Self { container: Container::new(command, variables, surroundings), spec };
        pod.mount_volumes(cluster);
        pod
    }

    fn mount_volumes(&self, cluster: &Cluster) {
        for mount in items(&self.spec["containers"][0]["volumeMounts"]) {
            assert!(mount["subPath"].is_null(), "a subPath is never updated");
            let volume = items(&self.spec["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
            let files: Files = match volume["secret"]["secretName"].as_str() {
                Some(secret) => {
                    let template = r#"{ {{range $name, $data := .data}}"{{$name}}": {{base64decode $data | printf "%q"}},{{end}} }"#;
                    let files = cluster.render(&format!("secret {secret}"), template);
                    serde_json::from_str(&files.replace(", }", "}")).unwrap()
                }
                None => {
                    let mut map = cluster.get(&format!("configmap {}", text(&volume["configMap"]["name"])));
                    serde_json::from_value(map["data"].take()).unwrap()
                }
            };
            self.container.mount(text(&mount["mountPath"]), &files);
        }
    }

    fn start(&self, program: Program) -> Service {
        self.container
            .start(program, self.spec["containers"][0]["ports"][0]["containerPort"].as_u64().unwrap())
    }

    fn passes(&self, probe: &str, service: &Service) -> anyhow::Result<()> {
        let main = &self.spec["containers"][0];
        let request = &main[probe]["httpGet"];
        assert_eq!(request["port"], main["ports"][0]["name"]);
        let (status, body) = service.get(text(&request["path"]))?;
        ensure!(status == 200, "{body}");
        Ok(())
    }
}

/// Starts the services before the Job, as may happen, and returns Nazar's pod and Abacus's.
fn roll_out(cluster: &Cluster, site: &mut Site, replicas: usize, surroundings: &Surroundings) -> [Pod; 2] {
    let pods = Program::BOTH.map(|program| Pod::new(cluster, program.name(), replicas, surroundings));
    for (program, pod) in Program::BOTH.into_iter().zip(&pods) {
        let service = pod.start(program);
        service.wait_for_log("run `viewctl init`");
        pod.passes("livenessProbe", &service).unwrap();
        pod.passes("readinessProbe", &service).unwrap_err();
        site.services.push(service);
    }
    Pod::new(cluster, "views-init", 1, surroundings).container.run_to_its_end();
    for (service, pod) in site.services.iter().zip(&pods) {
        eventually("the readiness probe to pass", || pod.passes("readinessProbe", service));
    }
    pods
}

fn append(cluster: &Cluster, file: &str, more: &str) {
    let path = cluster.folder.path().join(file);
    fs::write(&path, fs::read_to_string(&path).unwrap() + more).unwrap();
}

#[test]
fn the_base_counts_a_view_and_follows_edits() {
    let mut site = Site::shared();
    let cluster = Cluster::start();
    cluster.kubectl("apply --kustomize=deploy/base");
    let labels = &cluster.get("namespace views")["metadata"]["labels"];
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "restricted");

    let mut surroundings = Surroundings::of(&site, ["kafka:9092", "redis:6379", "cassandra:9042"]);
    // What a Service named `views` or `views-nazar` adds, should an overlay turn service links back on.
    let links = [
        ("VIEWS_PORT", "tcp://127.0.0.1:9101"),
        ("VIEWS_SERVICE_HOST", "127.0.0.1"),
        ("VIEWS_NAZAR_SERVICE_PORT_HTTP", "9101"),
        ("VIEWS_NAZAR_PORT_9101_TCP_PROTO", "tcp"),
    ];
    surroundings.variables.extend(links.map(|(name, value)| (name.into(), value.into())));
    let [nazar, _abacus] = &roll_out(&cluster, &mut site, 2, &surroundings);
    for name in ["nazar", "abacus"] {
        eventually("the disruption budget to cover both pods", || {
            let status = &cluster.get(&format!("poddisruptionbudget {name}"))["status"];
            ensure!(status["expectedPods"] == 2, "{status}");
            Ok(())
        });
    }

    let generations = || {
        ["nazar", "abacus"]
            .map(|name| cluster.get(&format!("deployment {name}"))["metadata"]["generation"].take())
    };
    let apply_again = || {
        cluster.kubectl("delete job views-init --ignore-not-found");
        cluster.kubectl("apply --kustomize=deploy/base");
    };
    append(
        &cluster,
        "deploy/base/rules.toml",
        "[[rule]]\nname = 'banned'\nkind = 'match'\nfield = 'user_id'\nequals = 'eve'\n",
    );
    apply_again();
    assert_eq!(generations(), [1, 1], "new rules replace no pod");
    nazar.mount_volumes(&cluster);
    site.service(Program::Nazar).wait_for_metric_above(r#"views_rules_reloads_total{result="ok"}"#, 0.0);
    site.send(&["ann", "eve"].map(|user| View::new("t3_a", user, days_ago(1))));
    site.settle();
    assert_eq!(site.count("t3_a"), (1, 1));

    append(&cluster, "deploy/base/config.toml", "[log]\nformat = 'json'\n");
    apply_again();
    assert_eq!(generations(), [2, 2], "new settings replace the pods");
    // One new pod comes, and no old one goes until it is ready.
    cluster.pod("nazar", 3);
    site.scale_both(0);
}

#[test]
fn the_production_overlay_counts_a_view_on_secured_servers() {
    let (servers, mut site) = (secured(), secured().site());
    let cluster = Cluster::start();
    for kind in ["PodMonitor", "PrometheusRule"] {
        cluster.define(kind);
    }
    let folder = cluster.folder.path();
    fs::rename(folder.join("deploy/production"), folder.join("deploy/ours")).unwrap();
    for secret in ["secrets/views", "secrets/views-init"].map(|name| folder.join(name)) {
        fs::create_dir_all(&secret).unwrap();
        fs::copy(&servers.authority.certificate, secret.join("ca.pem")).unwrap();
        for server in ["kafka", "redis", "cassandra"] {
            fs::write(secret.join(format!("{server}-password")), format!("{PASSWORD}\n")).unwrap();
        }
    }
    // The manual's own steps, but for those that need a node.
    let steps = manual::section("docs/deploying.md", "On Kubernetes");
    let steps = steps.lines().filter_map(|line| line.trim().strip_prefix("kubectl "));
    for step in steps.filter(|step| !step.contains(" rollout ") && !step.contains(" exec ")) {
        cluster.kubectl(step);
    }

    let mut addresses = vec![("redis.example.com:6379".to_owned(), servers.redis_tls.to_string())];
    for node in 0..3 {
        addresses.push((format!("kafka-{node}.example.com:9093"), servers.kafka_sasl.to_string()));
        addresses.push((format!("cassandra-{node}.example.com:9042"), servers.plain.cassandra.to_string()));
    }
    let variables = vec![
        ("VIEWS_NAMESPACE".into(), site.namespace.clone()),
        ("VIEWS_CASSANDRA__TLS__CERT_FILE".into(), servers.client.certificate.display().to_string()),
        ("VIEWS_CASSANDRA__TLS__KEY_FILE".into(), servers.client.key.display().to_string()),
    ];
    let [nazar, _abacus] = &roll_out(&cluster, &mut site, 3, &Surroundings { addresses, variables });
    site.send([&View::new("t3_a", "ann", days_ago(1))]);
    site.settle();
    assert_eq!(servers.views(&site.namespace, "t3_a"), Some(1));
    output_of(&mut nazar.container.exec(&["viewctl", "status"])).unwrap();

    let monitor = &cluster.get("podmonitor views")["spec"];
    assert_eq!(monitor["podMetricsEndpoints"][0]["port"], nazar.spec["containers"][0]["ports"][0]["name"]);
    for service in &mut site.services {
        let pod = cluster.pod(service.program.name(), 3);
        assert_eq!(pod["metadata"]["labels"][text(&monitor["jobLabel"])], service.program.name());
        service.stop();
        for line in service.process.log().lines() {
            assert!(
                serde_json::from_str::<Value>(line).is_ok_and(|line| line["message"].is_string()),
                "{line}"
            );
        }
    }
}
