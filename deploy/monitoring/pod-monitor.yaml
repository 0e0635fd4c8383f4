apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: views
spec:
  selector:
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [nazar, abacus] }
  # The alerts and the dashboard tell the services apart by job="nazar" and job="abacus".
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - { port: http, path: /metrics, interval: 15s }
