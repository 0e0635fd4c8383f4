apiVersion: apps/v1
kind: Deployment
metadata:
  name: abacus
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: abacus }
  template:
    metadata:
      labels: { app.kubernetes.io/name: abacus }
    spec:
      containers:
        - name: main
          command: [abacus]
          ports: [{ name: http, containerPort: 9102 }]
      topologySpreadConstraints:
        - labelSelector:
            matchLabels: { app.kubernetes.io/name: abacus }
          topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: abacus
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: abacus }
  maxUnavailable: 1
  # No pod is ready while a server is down, and that should not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
