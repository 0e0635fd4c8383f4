# docs/operations.md says what to do about each. Without the Prometheus Operator, this makes a plain rules file:
#   sed '1,/^spec:/d' alerts.yaml > views.rules.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: views
spec:
  groups:
    - name: views.flow
      rules:
        - alert: ViewsServiceDown
          expr: |
            label_replace(absent(up{job="nazar"} == 1), "job", "nazar", "", "")
            or label_replace(absent(up{job="abacus"} == 1), "job", "abacus", "", "")
          for: 3m
          labels: { severity: critical }
          annotations:
            summary: "No {{ $labels.job }} is running, so counts stand still."

        - alert: ViewsNotReady
          expr: min by (namespace, job) (views_ready) == 0
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: "An instance of {{ $labels.job }} is waiting; its /readyz says for what."

        - alert: ViewsNotDurable
          expr: max by (namespace, job) (views_uncommitted_age_seconds) > 120
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: "{{ $labels.job }} has held work for minutes without making it durable."

        - alert: ViewsFallingBehind
          expr: |
            sum by (namespace, job) (views_lag_records)
            > 1000 + 120 * sum by (namespace, job) (rate(views_records_total[5m]))
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.job }} is more than two minutes of work behind."

        - alert: ViewsServerErrors
          expr: sum by (namespace, job, server) (rate(views_errors_total[2m])) > 0
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.job }} keeps getting errors from {{ $labels.server }}."

        - alert: ViewsRebalancing
          expr: max by (namespace, job) (increase(views_rebalances_total[5m])) > 3
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "Partitions keep moving between the instances of {{ $labels.job }}."

        - alert: ViewsNoEvents
          expr: sum by (namespace) (rate(views_records_total{job="nazar"}[10m])) == 0
          for: 20m
          labels: { severity: warning }
          annotations:
            summary: "Nazar has read no event for half an hour."

    - name: views.verdicts
      rules:
        - alert: ViewsRulesBroken
          expr: max by (namespace) (views_rules_broken) == 1
          for: 2m
          labels: { severity: warning }
          annotations:
            summary: "The rules file has a mistake. The old rules still apply, but a new Nazar will not start."

        - alert: ViewsDeadLetters
          expr: |
            sum by (namespace) (rate(views_dead_letters_total[5m]))
            > 0.01 * sum by (namespace) (rate(views_events_total[5m]))
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: "More than 1% of the events cannot be read."

        - alert: ViewsMostlyRejected
          expr: |
            sum by (namespace) (rate(views_events_total{verdict="rejected"}[5m]))
            > 0.8 * sum by (namespace) (rate(views_events_total{verdict=~"countable|rejected"}[5m]))
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "The rules reject more than 80% of the views."

    # These mostly happen at start-up, before the first scrape, where increase() alone would see nothing.
    - name: views.data
      rules:
        - alert: ViewsOffsetsLost
          expr: |
            sum by (namespace, job) (
              increase(views_offset_resets_total[1h]) > 0
              or (views_offset_resets_total > 0 unless views_offset_resets_total offset 1h)
            )
          labels: { severity: critical }
          annotations:
            summary: "Kafka deleted records before {{ $labels.job }} had read them."

        - alert: ViewsSketchDamaged
          expr: |
            sum by (namespace, job) (
              increase(views_damaged_sketches_total[1h]) > 0
              or (views_damaged_sketches_total > 0 unless views_damaged_sketches_total offset 1h)
            )
          labels: { severity: warning }
          annotations:
            summary: "A sketch in Cassandra was damaged and has been set aside."

        - alert: ViewsUnreadableEvents
          expr: |
            sum by (namespace, job) (
              increase(views_unreadable_events_total[1h]) > 0
              or (views_unreadable_events_total > 0 unless views_unreadable_events_total offset 1h)
            )
          labels: { severity: warning }
          annotations:
            summary: "Abacus passed over records in the flagged topic that it cannot read."
