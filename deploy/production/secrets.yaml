# Mounts the Secret that config.toml's *_file keys point into.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-pod
spec:
  template:
    spec:
      containers:
        - name: main
          volumeMounts:
            - { name: secrets, mountPath: /etc/views/secrets, readOnly: true }
      volumes:
        - name: secrets
          secret: { secretName: views, defaultMode: 0440 }
