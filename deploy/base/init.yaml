# Creates what is missing of the topics, the tables and the hash key. The services wait for it.
apiVersion: batch/v1
kind: Job
metadata:
  name: views-init
spec:
  backoffLimit: 10
  # A Job cannot be edited, so it makes way for the next `kubectl apply`.
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      labels: { app.kubernetes.io/name: views-init }
    spec:
      restartPolicy: Never
      containers:
        - name: main
          command: [viewctl, init]
