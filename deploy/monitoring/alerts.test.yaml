# Cases for `promtool test rules`, beside the views.rules.yaml that the top of alerts.yaml makes.
rule_files: [views.rules.yaml]
tests:
  - name: a service is down only once its last instance is
    interval: 1m
    input_series:
      - { series: 'up{job="nazar",pod="a"}', values: 1x30 }
      - { series: 'up{job="abacus",pod="a"}', values: 0x30 }
      - { series: 'up{job="abacus",pod="b"}', values: 1x10 0x20 }
    alert_rule_test:
      - { eval_time: 10m, alertname: ViewsServiceDown, exp_alerts: [] }
      - eval_time: 15m
        alertname: ViewsServiceDown
        exp_alerts:
          - exp_labels: { job: abacus, severity: critical }
            exp_annotations: { summary: "No abacus is running, so counts stand still." }

  - name: a start is quiet and a long wait is not
    interval: 1m
    input_series:
      - { series: 'views_ready{job="abacus"}', values: 0 0 1x8 0x10 }
    alert_rule_test:
      - { eval_time: 6m, alertname: ViewsNotReady, exp_alerts: [] }
      - eval_time: 17m
        alertname: ViewsNotReady
        exp_alerts:
          - exp_labels: { job: abacus, severity: critical }
            exp_annotations: { summary: "An instance of abacus is waiting; its /readyz says for what." }

  - name: views wait for longer than any flush
    interval: 1m
    input_series:
      - { series: 'views_uncommitted_age_seconds{job="abacus"}', values: 10x10 60+60x10 }
    alert_rule_test:
      - { eval_time: 10m, alertname: ViewsNotDurable, exp_alerts: [] }
      - eval_time: 16m
        alertname: ViewsNotDurable
        exp_alerts:
          - exp_labels: { job: abacus, severity: critical }
            exp_annotations: { summary: "abacus has held work for minutes without making it durable." }

  - name: the same lag is seconds for a fast reader and minutes for a slow one
    interval: 1m
    input_series:
      - { series: 'views_lag_records{job="nazar"}', values: 500000x20 }
      - { series: 'views_records_total{job="nazar"}', values: 0+6000000x20 }
      - { series: 'views_lag_records{job="abacus"}', values: 500000x20 }
      - { series: 'views_records_total{job="abacus"}', values: 0+60000x20 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ViewsFallingBehind
        exp_alerts:
          - exp_labels: { job: abacus, severity: warning }
            exp_annotations: { summary: "abacus is more than two minutes of work behind." }

  - name: errors that last, and not one that passed
    interval: 1m
    input_series:
      - { series: 'views_errors_total{job="abacus",server="redis"}', values: 0x10 3x10 }
      - { series: 'views_errors_total{job="abacus",server="cassandra"}', values: 0+5x20 }
    alert_rule_test:
      - eval_time: 12m
        alertname: ViewsServerErrors
        exp_alerts:
          - exp_labels: { job: abacus, server: cassandra, severity: warning }
            exp_annotations: { summary: "abacus keeps getting errors from cassandra." }

  - name: rebalances that go on, and not a rollout's
    interval: 1m
    input_series:
      - { series: 'views_rebalances_total{job="nazar"}', values: 0+2x5 10x20 }
      - { series: 'views_rebalances_total{job="abacus"}', values: 0+2x25 }
    alert_rule_test:
      - eval_time: 20m
        alertname: ViewsRebalancing
        exp_alerts:
          - exp_labels: { job: abacus, severity: warning }
            exp_annotations: { summary: "Partitions keep moving between the instances of abacus." }

  - name: the stream dries up
    interval: 1m
    input_series:
      - { series: 'views_records_total{job="nazar"}', values: 0+100x20 2000x40 }
    alert_rule_test:
      - { eval_time: 40m, alertname: ViewsNoEvents, exp_alerts: [] }
      - eval_time: 55m
        alertname: ViewsNoEvents
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Nazar has read no event for half an hour." }

  - name: a broken rules file
    interval: 1m
    input_series:
      - { series: 'views_rules_broken{job="nazar"}', values: 0x5 1x5 }
    alert_rule_test:
      - { eval_time: 5m, alertname: ViewsRulesBroken, exp_alerts: [] }
      - eval_time: 10m
        alertname: ViewsRulesBroken
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "The rules file has a mistake. The old rules still apply, but a new Nazar will not start." }

  - name: dead letters go from a trickle to a tenth
    interval: 1m
    input_series:
      - { series: 'views_events_total{verdict="countable"}', values: 0+10000x40 }
      - { series: 'views_dead_letters_total{reason="no-post"}', values: 0+5x20 1100+1000x20 }
    alert_rule_test:
      - { eval_time: 20m, alertname: ViewsDeadLetters, exp_alerts: [] }
      - eval_time: 35m
        alertname: ViewsDeadLetters
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "More than 1% of the events cannot be read." }

  - name: rejections go from a fifth to nearly all, and skips do not dilute them
    interval: 1m
    input_series:
      - { series: 'views_events_total{verdict="countable"}', values: 0+800x20 16010+10x25 }
      - { series: 'views_events_total{verdict="rejected",rule="bot"}', values: 0+200x20 4990+990x25 }
      - { series: 'views_events_total{verdict="skipped"}', values: 0+90000x45 }
    alert_rule_test:
      - { eval_time: 20m, alertname: ViewsMostlyRejected, exp_alerts: [] }
      - eval_time: 45m
        alertname: ViewsMostlyRejected
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "The rules reject more than 80% of the views." }

  - name: offsets lost before the first scrape, forgotten after an hour
    interval: 1m
    input_series:
      - { series: 'views_offset_resets_total{job="nazar"}', values: 1x70 }
      - { series: 'views_offset_resets_total{job="abacus"}', values: 0x70 }
    alert_rule_test:
      - eval_time: 1m
        alertname: ViewsOffsetsLost
        exp_alerts:
          - exp_labels: { job: nazar, severity: critical }
            exp_annotations: { summary: "Kafka deleted records before nazar had read them." }
      - { eval_time: 65m, alertname: ViewsOffsetsLost, exp_alerts: [] }

  - name: a sketch damaged long after the start
    interval: 1m
    input_series:
      - { series: 'views_damaged_sketches_total{job="abacus"}', values: 0x70 1x5 }
    alert_rule_test:
      - { eval_time: 70m, alertname: ViewsSketchDamaged, exp_alerts: [] }
      - eval_time: 73m
        alertname: ViewsSketchDamaged
        exp_alerts:
          - exp_labels: { job: abacus, severity: warning }
            exp_annotations: { summary: "A sketch in Cassandra was damaged and has been set aside." }

  - name: a stranger writes to the flagged topic
    interval: 1m
    input_series:
      - { series: 'views_unreadable_events_total{job="abacus"}', values: 0x5 4x5 }
    alert_rule_test:
      - { eval_time: 5m, alertname: ViewsUnreadableEvents, exp_alerts: [] }
      - eval_time: 8m
        alertname: ViewsUnreadableEvents
        exp_alerts:
          - exp_labels: { job: abacus, severity: warning }
            exp_annotations: { summary: "Abacus passed over records in the flagged topic that it cannot read." }
