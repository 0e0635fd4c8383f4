apiVersion: apps/v1
kind: Deployment
metadata:
  name: nazar
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: nazar }
  template:
    metadata:
      labels: { app.kubernetes.io/name: nazar }
    spec:
      containers:
        - name: main
          command: [nazar]
          ports: [{ name: http, containerPort: 9101 }]
      topologySpreadConstraints:
        - labelSelector:
            matchLabels: { app.kubernetes.io/name: nazar }
          topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nazar
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: nazar }
  maxUnavailable: 1
  # No pod is ready while a server is down, and that should not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
