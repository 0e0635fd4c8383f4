apiVersion: batch/v1
kind: Job
metadata:
  name: views-init
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - { name: VIEWS_KAFKA__USERNAME, value: views_init }
            - { name: VIEWS_CASSANDRA__USERNAME, value: views_init }
      volumes:
        - name: secrets
          secret: { secretName: views-init }
