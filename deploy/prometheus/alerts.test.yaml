# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: one deployment's gateways all stop, beside a healthy deployment
    interval: 1m
    input_series:
      - series: up{job="fenceline", namespace="shop", instance="a"}
        values: 1x2 0x10
      - series: up{job="fenceline", namespace="shop", instance="b"}
        values: 1x6 0x6
      - series: up{job="fenceline", namespace="test", instance="c"}
        values: 1x13
    alert_rule_test:
      - { eval_time: 6m, alertname: FencelineDown, exp_alerts: [] }
      - eval_time: 9m
        alertname: FencelineDown
        exp_alerts:
          - exp_labels: { severity: critical, namespace: shop }
            exp_annotations:
              summary: No gateway answers a scrape.
              runbook: docs/runbook.md#fencelinedown

  - name: there is no gateway to scrape
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 2m
        alertname: FencelineDown
        exp_alerts:
          - exp_labels: { severity: critical, job: fenceline }
            exp_annotations:
              summary: No gateway answers a scrape.
              runbook: docs/runbook.md#fencelinedown

  - name: one of two gateways restarts, and later stays down
    interval: 1m
    input_series:
      - series: up{job="fenceline", namespace="shop", instance="a"}
        values: 1x40
      - series: up{job="fenceline", namespace="shop", instance="b"}
        values: 0x4 1x9 0x25
    alert_rule_test:
      - { eval_time: 12m, alertname: FencelineOneGateway, exp_alerts: [] }
      - eval_time: 26m
        alertname: FencelineOneGateway
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop }
            exp_annotations:
              summary: Only one gateway is running.
              runbook: docs/runbook.md#fencelineonegateway

  - name: errors pass 5%, and busy answers are no errors
    interval: 1m
    input_series:
      - series: fenceline_acquires_total{group="stock", outcome="granted"}
        values: 0+100x30
      - series: fenceline_acquires_total{group="stock", outcome="busy"}
        values: 0+350x30
      - series: fenceline_acquires_total{group="stock", outcome="error"}
        values: 0+10x14 150+50x15
    alert_rule_test:
      - { eval_time: 14m, alertname: FencelineErrors, exp_alerts: [] }
      - eval_time: 28m
        alertname: FencelineErrors
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: 10% of acquires end in an error.
              runbook: docs/runbook.md#fencelineerrors

  - name: refusals go on, and mistyped requests don't count
    interval: 1m
    input_series:
      - series: fenceline_refusals_total{code="RESOURCE_EXHAUSTED"}
        values: 0+60x10
      - series: fenceline_refusals_total{code="UNAUTHENTICATED"}
        values: 0+1x10
      - series: fenceline_refusals_total{code="INVALID_ARGUMENT"}
        values: 0+600x10
    alert_rule_test:
      - { eval_time: 4m, alertname: FencelineRefusals, exp_alerts: [] }
      - eval_time: 9m
        alertname: FencelineRefusals
        exp_alerts:
          - exp_labels: { severity: warning, code: RESOURCE_EXHAUSTED }
            exp_annotations:
              summary: Calls are being refused with RESOURCE_EXHAUSTED.
              runbook: docs/runbook.md#fencelinerefusals

  - name: one queue stands still, one moves, and candidates wait for a leader
    interval: 1m
    input_series:
      - series: fenceline_waiters{group="report"}
        values: 3x20
      - series: fenceline_acquires_total{group="report", outcome="granted"}
        values: 0+1x5 5x14
      - series: fenceline_waiters{group="stock"}
        values: 90x20
      - series: fenceline_acquires_total{group="stock", outcome="granted"}
        values: 0+100x20
      - series: fenceline_waiters{group="leader"}
        values: 2x20
      - series: fenceline_waiters{group="idle"}
        values: 0x20
    alert_rule_test:
      - { eval_time: 9m, alertname: FencelineLockStuck, exp_alerts: [] }
      - eval_time: 14m
        alertname: FencelineLockStuck
        exp_alerts:
          - exp_labels: { severity: warning, group: report }
            exp_annotations:
              summary: Callers wait in the group report, and nothing is granted.
              runbook: docs/runbook.md#fencelinelockstuck

  - name: one group waits long, and another seldom does
    interval: 1m
    input_series:
      - series: fenceline_wait_seconds_bucket{group="stock", le="5"}
        values: 0+90x20
      - series: fenceline_wait_seconds_bucket{group="stock", le="10"}
        values: 0+100x20
      - series: fenceline_wait_seconds_bucket{group="stock", le="+Inf"}
        values: 0+100x20
      - series: fenceline_wait_seconds_bucket{group="order", le="5"}
        values: 0+995x20
      - series: fenceline_wait_seconds_bucket{group="order", le="10"}
        values: 0+1000x20
      - series: fenceline_wait_seconds_bucket{group="order", le="+Inf"}
        values: 0+1000x20
      - series: fenceline_wait_seconds_bucket{group="leader", le="5"}
        values: 0x20
      - series: fenceline_wait_seconds_bucket{group="leader", le="10"}
        values: 0+1x20
      - series: fenceline_wait_seconds_bucket{group="leader", le="+Inf"}
        values: 0+1x20
    alert_rule_test:
      - { eval_time: 9m, alertname: FencelineLongWaits, exp_alerts: [] }
      - eval_time: 15m
        alertname: FencelineLongWaits
        exp_alerts:
          - exp_labels: { severity: warning, group: stock }
            exp_annotations:
              summary: More than 1% of grants in the group stock take over 5 s.
              runbook: docs/runbook.md#fencelinelongwaits

  - name: a rush passes in one group, and a queue across two gateways stays in another
    interval: 1m
    input_series:
      - series: fenceline_waiters{group="order", instance="a"}
        values: 5000x2 0x10
      - series: fenceline_waiters{group="stock", instance="a"}
        values: 60x12
      - series: fenceline_waiters{group="stock", instance="b"}
        values: 60x12
    alert_rule_test:
      - { eval_time: 2m, alertname: FencelineLongQueues, exp_alerts: [] }
      - eval_time: 6m
        alertname: FencelineLongQueues
        exp_alerts:
          - exp_labels: { severity: warning, group: stock }
            exp_annotations:
              summary: Over 100 callers are waiting in the group stock.
              runbook: docs/runbook.md#fencelinelongqueues

  - name: leases keep expiring, unlike a trickle in a busy group or one crash
    interval: 1m
    input_series:
      - series: fenceline_leases_expired_total{group="stock"}
        values: 0+5x30
      - series: fenceline_acquires_total{group="stock", outcome="granted"}
        values: 0+100x30
      - series: fenceline_leases_expired_total{group="order"}
        values: 0+5x30
      - series: fenceline_acquires_total{group="order", outcome="granted"}
        values: 0+10000x30
      - series: fenceline_leases_expired_total{group="report"}
        values: 0x12 50x17
      - series: fenceline_acquires_total{group="report", outcome="granted"}
        values: 0+10x30
    alert_rule_test:
      - { eval_time: 14m, alertname: FencelineLeasesExpiring, exp_alerts: [] }
      - eval_time: 20m
        alertname: FencelineLeasesExpiring
        exp_alerts:
          - exp_labels: { severity: warning, group: stock }
            exp_annotations:
              summary: Leases in the group stock keep running out without a release.
              runbook: docs/runbook.md#fencelineleasesexpiring

  - name: a failover passes, and an outage lasts
    interval: 1m
    input_series:
      - series: fenceline_redis_up{instance="a"}
        values: 1 0 1 1 0x5
      - series: fenceline_redis_up{instance="b"}
        values: 1 0 1 1 0x5
      - series: fenceline_redis_up{instance="c"}
        values: 1 0 1x7
    alert_rule_test:
      - { eval_time: 1m, alertname: FencelineRedisUnreachable, exp_alerts: [] }
      - eval_time: 6m
        alertname: FencelineRedisUnreachable
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: 2 of the gateways can't reach Redis.
              runbook: docs/runbook.md#fencelineredisunreachable

  - name: Redis hovers at maxmemory
    interval: 1m
    input_series:
      - series: fenceline_redis_full
        values: 0x4 1 0 1 0 1 0
    alert_rule_test:
      - { eval_time: 4m, alertname: FencelineRedisFull, exp_alerts: [] }
      - eval_time: 8m
        alertname: FencelineRedisFull
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Redis is at maxmemory, so new leases are refused.
              runbook: docs/runbook.md#fencelineredisfull

  - name: one Redis is slow, and another seldom is
    interval: 1m
    input_series:
      - series: fenceline_redis_seconds_bucket{namespace="shop", le="0.1"}
        values: 0+900x20
      - series: fenceline_redis_seconds_bucket{namespace="shop", le="1"}
        values: 0+1000x20
      - series: fenceline_redis_seconds_bucket{namespace="shop", le="+Inf"}
        values: 0+1000x20
      - series: fenceline_redis_seconds_bucket{namespace="test", le="0.1"}
        values: 0+995x20
      - series: fenceline_redis_seconds_bucket{namespace="test", le="1"}
        values: 0+1000x20
      - series: fenceline_redis_seconds_bucket{namespace="test", le="+Inf"}
        values: 0+1000x20
    alert_rule_test:
      - { eval_time: 9m, alertname: FencelineRedisSlow, exp_alerts: [] }
      - eval_time: 15m
        alertname: FencelineRedisSlow
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop }
            exp_annotations:
              summary: More than 1% of calls to Redis take over 100 ms.
              runbook: docs/runbook.md#fencelineredisslow

  - name: a replica lags now and then, and later for good
    interval: 1m
    input_series:
      - series: fenceline_confirmations_total{outcome="replicas"}
        values: 0+100x15 1500x19
      - series: fenceline_confirmations_total{outcome="majority"}
        values: 0+2x15 130+100x19
    alert_rule_test:
      - { eval_time: 15m, alertname: FencelineReplicaBehind, exp_alerts: [] }
      - eval_time: 30m
        alertname: FencelineReplicaBehind
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A Redis replica isn't acknowledging grants.
              runbook: docs/runbook.md#fencelinereplicabehind

  - name: one mirror stays behind, one catches up, and one has no Redis
    interval: 1m
    input_series:
      - series: fenceline_mirror_lag_seconds{instance="a"}
        values: 0.1x3 8x6
      - series: fenceline_redis_up{instance="a"}
        values: 1x10
      - series: fenceline_mirror_lag_seconds{instance="b"}
        values: 0.1 5 5 0.1x7
      - series: fenceline_redis_up{instance="b"}
        values: 1x10
      - series: fenceline_mirror_lag_seconds{instance="c"}
        values: 0+60x10
      - series: fenceline_redis_up{instance="c"}
        values: 0x10
    alert_rule_test:
      - { eval_time: 2m, alertname: FencelineMirrorBehind, exp_alerts: [] }
      - { eval_time: 5m, alertname: FencelineMirrorBehind, exp_alerts: [] }
      - eval_time: 7m
        alertname: FencelineMirrorBehind
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The mirror of a is 8s behind.
              runbook: docs/runbook.md#fencelinemirrorbehind

  - name: one window waits a minute for a gateway, while callers fail and retry
    interval: 15s
    input_series:
      - series: fenceline_recovering
        values: 0x19 1x3 0x40
      - series: fenceline_acquires_total{group="stock", outcome="granted"}
        values: 0+100x19 1900x3 2000+100x40
      - series: fenceline_acquires_total{group="stock", outcome="error"}
        values: 0x19 500+500x3 2000x40
    alert_rule_test:
      - { eval_time: 7m, alertname: FencelineAlwaysRecovering, exp_alerts: [] }
      - { eval_time: 8m, alertname: FencelineAlwaysRecovering, exp_alerts: [] }
      - { eval_time: 10m, alertname: FencelineErrors, exp_alerts: [] }

  - name: every gateway sees one recovery, which is told once
    interval: 1m
    input_series:
      - series: fenceline_recoveries_total{instance="a"}
        values: 0x4 1x20
      - series: fenceline_recoveries_total{instance="b"}
        values: 0x4 1x20
    alert_rule_test:
      - { eval_time: 4m, alertname: FencelineRecovered, exp_alerts: [] }
      - eval_time: 6m
        alertname: FencelineRecovered
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations:
              summary: Redis lost data or failed over, and the gateways replayed their leases.
              runbook: docs/runbook.md#fencelinerecovered
      - { eval_time: 17m, alertname: FencelineRecovered, exp_alerts: [] }

  - name: one window passes, and later they don't stop
    interval: 1m
    input_series:
      - series: fenceline_recovering
        values: 0 0 1 0x5 1x10
    alert_rule_test:
      - { eval_time: 4m, alertname: FencelineAlwaysRecovering, exp_alerts: [] }
      - eval_time: 14m
        alertname: FencelineAlwaysRecovering
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A recovery window is open most of the time, so little is granted.
              runbook: docs/runbook.md#fencelinealwaysrecovering

  - name: one recovery keeps every lease, and the next doesn't
    interval: 1m
    input_series:
      - series: fenceline_leases_replayed_total{outcome="kept"}
        values: 0 0 500x5 900x5
      - series: fenceline_leases_replayed_total{outcome="dropped"}
        values: 0x7 1x5
    alert_rule_test:
      - { eval_time: 6m, alertname: FencelineLeasesDropped, exp_alerts: [] }
      - eval_time: 9m
        alertname: FencelineLeasesDropped
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A recovery couldn't keep every lease.
              runbook: docs/runbook.md#fencelineleasesdropped
