# Each alert stays quiet at the first time, through whatever is harmless, and fires at the second.
rule_files: [alerts.yml]
evaluation_interval: 10s

tests:
  - interval: 10s
    input_series:
      - { series: 'up{job="a2hapd", instance="robot:9472"}', values: 1x5 0x60 }
      - { series: 'up{job="other", instance="printer:80"}', values: 0x60 }
    alert_rule_test:
      - { alertname: A2hapdUnreachable, eval_time: 1m }
      - alertname: A2hapdUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: a2hapd, instance: "robot:9472" }
            exp_annotations:
              summary: "robot:9472 does not answer: its daemon has stopped, or cannot be reached."

  - interval: 10s
    input_series:
      - { series: 'a2hapd_link_state{role="operator", state="up"}', values: 1 0 1x5 0x60 }
      - { series: 'a2hapd_link_state{role="operator", state="poor"}', values: 0x60 }
    alert_rule_test:
      - { alertname: A2hapdLinkNotUp, eval_time: 10s }
      - alertname: A2hapdLinkNotUp
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, role: operator, state: up }
            exp_annotations:
              summary: "The operator's link is down, or too poor to use."

  - interval: 10s
    input_series:
      - { series: 'a2hapd_scored_ticks_total{role="teleoperator"}', values: 0+10000x90 }
      - { series: 'a2hapd_failed_ticks_total{role="teleoperator"}', values: 0x30 2x30 3+1x30 }
      - { series: 'a2hapd_reliability_target_ratio{role="teleoperator"}', values: 0.99999x90 }
    alert_rule_test:
      - { alertname: A2hapdReliabilityBelowTarget, eval_time: 9m }
      - alertname: A2hapdReliabilityBelowTarget
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: warning, role: teleoperator }
            exp_annotations:
              summary: "Reliability over 5 minutes is below its target. a2hapd_failures_total gives the cause."

  - interval: 10s
    input_series:
      - { series: 'a2hapd_controller_congested{role="teleoperator"}', values: 0x5 1 1 0x10 1x60 }
    alert_rule_test:
      - { alertname: A2hapdCongested, eval_time: 2m30s }
      - alertname: A2hapdCongested
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, role: teleoperator }
            exp_annotations:
              summary: "The network is congested, so force updates go without their extra copies."

  - interval: 10s
    input_series:
      - { series: 'a2hapd_digest_mismatches_total{role="teleoperator"}', values: 0x10 1x60 }
    alert_rule_test:
      - { alertname: A2hapdLockStepBroken, eval_time: 1m }
      - alertname: A2hapdLockStepBroken
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, role: teleoperator }
            exp_annotations:
              summary: "The two estimators computed different states. No network causes this: suspect a host, or a bug."

  - interval: 10s
    input_series:
      - { series: 'a2hapd_ticks_total{role="operator"}', values: 0+10000x60 }
      - { series: 'a2hapd_late_ticks_total{role="operator"}', values: 0+5x20 150+50x40 }
    alert_rule_test:
      - { alertname: A2hapdTicksLate, eval_time: 3m }
      - alertname: A2hapdTicksLate
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, role: operator }
            exp_annotations:
              summary: "Over 0.1% of the operator's ticks start late. Run 'a2hapd doctor' on its host."

  - interval: 10s
    input_series:
      - { series: 'a2hapd_realtime{role="operator"}', values: 0x60 }
      - { series: 'a2hapd_realtime{role="teleoperator"}', values: 1x60 }
    alert_rule_test:
      - { alertname: A2hapdNotRealTime, eval_time: 4m }
      - alertname: A2hapdNotRealTime
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: info, role: operator }
            exp_annotations:
              summary: "The operator runs without real-time priority."

  - interval: 10s
    input_series:
      - { series: 'a2hapd_packets_rejected_total{role="teleoperator"}', values: 0+10x20 400+200x40 }
    alert_rule_test:
      - { alertname: A2hapdPacketsRejected, eval_time: 3m }
      - alertname: A2hapdPacketsRejected
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, role: teleoperator }
            exp_annotations:
              summary: "The teleoperator keeps rejecting packets: a peer with another key, or a stranger."

  - interval: 10s
    input_series:
      - { series: 'a2hapd_record_rows_lost_total{role="operator"}', values: 0x10 100x60 }
    alert_rule_test:
      - { alertname: A2hapdRecordIncomplete, eval_time: 1m }
      - alertname: A2hapdRecordIncomplete
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, role: operator }
            exp_annotations:
              summary: "The operator's record is missing rows: its disk is full or too slow."
