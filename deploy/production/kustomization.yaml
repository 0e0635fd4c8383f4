# An example to copy: secured servers, secrets from files, and monitoring. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: views

resources: [../base]
# Needs the Prometheus Operator; leave it out otherwise.
components: [../monitoring]

images:
  - { name: view-counter, newName: registry.example.com/view-counter, newTag: 0.1.0 }

replicas:
  - { name: nazar, count: 3 }
  - { name: abacus, count: 3 }

configMapGenerator:
  - name: views-config
    behavior: replace
    files: [config.toml]
  - name: views-rules
    behavior: replace
    files: [rules.toml]

patches:
  - path: secrets.yaml
    target: { kind: Deployment|Job }
  # Only `init` may create topics and tables, so it has accounts of its own.
  - path: init-accounts.yaml
