# For a cluster with the Prometheus Operator, and a Grafana that loads dashboards from labelled ConfigMaps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - pod-monitor.yaml
  - alerts.yaml

configMapGenerator:
  - name: views-dashboard
    files: [view-counter.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: { grafana_dashboard: "1" }
