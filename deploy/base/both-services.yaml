# What Nazar and Abacus have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: both-services
spec:
  replicas: 2
  # One at a time, and the new pod first: only the partitions that move pause.
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    spec:
      # A drain takes 20 seconds at most.
      terminationGracePeriodSeconds: 30
      containers:
        - name: main
          # Stays up while a server is down, when a restart would mend nothing.
          livenessProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Holds a rollout back until the new pod has reached its servers.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
