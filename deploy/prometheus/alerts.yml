# Tested by: promtool test rules alerts_test.yml
groups:
  - name: a2hapd
    rules:
      - alert: A2hapdUnreachable
        expr: up{job=~"a2hapd.*"} == 0
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer: its daemon has stopped, or cannot be reached."

      - alert: A2hapdLinkNotUp
        expr: a2hapd_link_state{state="up"} == 0
        for: 10s
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.role }}'s link is down, or too poor to use."

      - alert: A2hapdReliabilityBelowTarget
        expr: |
          1 - increase(a2hapd_failed_ticks_total{role="teleoperator"}[5m]) / increase(a2hapd_scored_ticks_total[5m])
            < a2hapd_reliability_target_ratio
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Reliability over 5 minutes is below its target. a2hapd_failures_total gives the cause."

      - alert: A2hapdCongested
        expr: avg_over_time(a2hapd_controller_congested[1m]) > 0.5
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The network is congested, so force updates go without their extra copies."

      - alert: A2hapdLockStepBroken
        expr: increase(a2hapd_digest_mismatches_total{role="teleoperator"}[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The two estimators computed different states. No network causes this: suspect a host, or a bug."

      - alert: A2hapdTicksLate
        expr: rate(a2hapd_late_ticks_total[1m]) / rate(a2hapd_ticks_total[1m]) > 0.001
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Over 0.1% of the {{ $labels.role }}'s ticks start late. Run 'a2hapd doctor' on its host."

      - alert: A2hapdNotRealTime
        expr: a2hapd_realtime == 0
        for: 5m
        labels: { severity: info }
        annotations:
          summary: "The {{ $labels.role }} runs without real-time priority."

      - alert: A2hapdPacketsRejected
        expr: rate(a2hapd_packets_rejected_total[1m]) > 5
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.role }} keeps rejecting packets: a peer with another key, or a stranger."

      - alert: A2hapdRecordIncomplete
        expr: a2hapd_record_rows_lost_total > 0
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.role }}'s record is missing rows: its disk is full or too slow."
