apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: views

resources:
  - namespace.yaml
  - init.yaml
  - nazar.yaml
  - abacus.yaml

patches:
  - path: every-pod.yaml
    target: { kind: Deployment|Job }
  - path: both-services.yaml
    target: { kind: Deployment }

labels:
  - pairs: { app.kubernetes.io/part-of: view-counter }
    includeTemplates: true

configMapGenerator:
  # Settings are read once, so the name carries a hash, and an edit restarts the pods.
  - name: views-config
    files: [config.toml]
  # Rules reload, so the name stays.
  - name: views-rules
    files: [rules.toml]
    options: { disableNameSuffixHash: true }
