//! A real Kubernetes control plane with no nodes: pods are made and admitted, and then stay pending.

use std::fs;
use std::process::Command;

use anyhow::{Context, ensure};
use harness::eventually;
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::certificates::Authority;
use testkit::{Process, free_port, loopback, output_of, scratch_dir, tools};

use super::items;
use crate::manual;

/// Dropping it stops it.
pub struct Cluster {
    processes: Vec<Process>,
    /// Has a copy of `deploy/`, and is where `kubectl` runs.
    pub folder: TempDir,
    _authority: Authority,
}

impl Cluster {
    pub fn start() -> Self {
        let (folder, authority) = (scratch_dir("kubernetes").unwrap(), Authority::new("kubernetes").unwrap());
        let server = authority.issue("apiserver", "IP:127.0.0.1").unwrap();
        let [etcd, peers, api] = [(); 3].map(|()| free_port().unwrap());
        let (certificate, key) = (server.certificate.display(), server.key.display());
        let token = format!("{:032x}", fastrand::u128(..));
        let config = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "views"}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://127.0.0.1:{api}"),
                "certificate-authority": authority.certificate,
            }}],
        });
        fs::write(folder.path().join("kubeconfig"), config.to_string()).unwrap();
        fs::write(folder.path().join("tokens"), format!("{token},test,1,system:masters")).unwrap();
        output_of(Command::new("cp").arg("-R").arg(manual::path("deploy")).arg(folder.path())).unwrap();

        let mut cluster = Self { processes: Vec::new(), folder, _authority: authority };
        let etcd_flags = format!(
            "--listen-client-urls=http://127.0.0.1:{etcd} --advertise-client-urls=http://127.0.0.1:{etcd}
             --listen-peer-urls=http://127.0.0.1:{peers}"
        );
        cluster.spawn("etcd", &etcd_flags).wait_for_listener(loopback(etcd)).unwrap();
        let api_flags = format!(
            "--etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --secure-port={api}
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
             --tls-cert-file={certificate} --tls-private-key-file={key} --token-auth-file=tokens
             --service-account-issuer=test --service-account-key-file={key} --service-account-signing-key-file={key}"
        );
        cluster.spawn("kube-apiserver", &api_flags).wait_for_listener(loopback(api)).unwrap();
        eventually("Kubernetes to be ready", || output_of(&mut cluster.command("get --raw /readyz")));
        cluster.spawn(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0
             --controllers=deployment,replicaset,job,disruption,serviceaccount,garbagecollector",
        );
        cluster
    }

    fn spawn(&mut self, program: &str, flags: &str) -> &mut Process {
        let mut command = tools::command(program).unwrap();
        command.current_dir(&self.folder).args(flags.split_whitespace());
        self.processes
            .push(Process::spawn(command, &self.folder.path().join(format!("{program}.log"))).unwrap());
        self.processes.last_mut().unwrap()
    }

    fn command(&self, args: &str) -> Command {
        let mut kubectl = tools::command("kubectl").unwrap();
        kubectl.current_dir(&self.folder).args(["--kubeconfig=kubeconfig", "--cache-dir=cache"]);
        kubectl.args(args.split_whitespace());
        kubectl
    }

    /// A warning fails it, and so does an unknown field.
    #[track_caller]
    pub fn kubectl(&self, args: &str) -> String {
        output_of(self.command(args).arg("--warnings-as-errors")).unwrap()
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} --output=json"))).unwrap()
    }

    /// Waits until so many pods have that name, and returns the first.
    #[track_caller]
    pub fn pod(&self, name: &str, count: usize) -> Value {
        eventually(&format!("{count} pods of {name}"), || {
            let pods = self.get(&format!("pods --selector=app.kubernetes.io/name={name}"));
            let found = items(&pods["items"]).count();
            ensure!(found == count, "there are {found}:\n{}", self.kubectl("get events"));
            items(&pods["items"]).next().cloned().context("there is none")
        })
    }

    /// Makes the Prometheus Operator's kind known, without its schema.
    pub fn define(&self, kind: &str) {
        let (group, plural) = ("monitoring.coreos.com", kind.to_lowercase() + "s");
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": anything}}],
            },
        });
        fs::write(self.folder.path().join("definition.json"), definition.to_string()).unwrap();
        self.kubectl("apply --filename=definition.json");
        eventually(&format!("{kind} to be known"), || output_of(&mut self.command(&format!("get {plural}"))));
    }

    /// What `kubectl` makes of a template on an object, which is how a Secret is decoded.
    pub fn render(&self, what: &str, template: &str) -> String {
        output_of(self.command(&format!("get {what} --output=go-template")).args(["--template", template]))
            .unwrap()
    }
}
