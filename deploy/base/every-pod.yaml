# What the services and the init Job have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-pod
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: main
          image: view-counter:0.1.0
          # Variables and not arguments, so that `kubectl exec ... viewctl` has them too.
          env:
            - { name: VIEWS_CONFIG, value: /etc/views/config/config.toml }
            - { name: VIEWS_NAZAR__RULES, value: /etc/views/rules/rules.toml }
            - { name: VIEWS_NAZAR__LISTEN, value: "0.0.0.0:9101" }
            - { name: VIEWS_ABACUS__LISTEN, value: "0.0.0.0:9102" }
          # No CPU limit: spare cores shorten a backlog.
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 384Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # Whole folders: a subPath mount never sees an edit.
          volumeMounts:
            - { name: config, mountPath: /etc/views/config, readOnly: true }
            - { name: rules, mountPath: /etc/views/rules, readOnly: true }
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - name: config
          configMap: { name: views-config }
        - name: rules
          configMap: { name: views-rules }
