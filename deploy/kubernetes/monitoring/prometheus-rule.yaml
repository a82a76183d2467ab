# Made from deploy/prometheus/alerts.yaml by `npm run generate:deploy`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fenceline
spec:
  groups:
    - name: fenceline-service
      rules:
        - alert: FencelineDown
          expr: max by (namespace) (up{job="fenceline"}) == 0 or absent(up{job="fenceline"})
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: No gateway answers a scrape.
            runbook: docs/runbook.md#fencelinedown
        - alert: FencelineOneGateway
          expr: sum by (namespace) (up{job="fenceline"}) == 1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Only one gateway is running.
            runbook: docs/runbook.md#fencelineonegateway
        - alert: FencelineErrors
          expr: |-
            sum by (namespace) (rate(fenceline_acquires_total{outcome="error"}[2m]))
              / sum by (namespace) (rate(fenceline_acquires_total[2m])) > 0.05
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $value | humanizePercentage }} of acquires end in an error."
            runbook: docs/runbook.md#fencelineerrors
        - alert: FencelineRefusals
          expr: |-
            sum by (namespace, code) (
              rate(fenceline_refusals_total{code=~"RESOURCE_EXHAUSTED|UNAUTHENTICATED|PERMISSION_DENIED"}[2m])
            ) > 0.1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Calls are being refused with {{ $labels.code }}.
            runbook: docs/runbook.md#fencelinerefusals
    - name: fenceline-locks
      rules:
        - alert: FencelineLockStuck
          expr: |-
            sum by (namespace, group) (fenceline_waiters{group!="leader"}) > 0
              unless sum by (namespace, group) (rate(fenceline_acquires_total{outcome="granted"}[2m])) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Callers wait in the group {{ $labels.group }}, and nothing is granted.
            runbook: docs/runbook.md#fencelinelockstuck
        - alert: FencelineLongWaits
          expr: |-
            histogram_quantile(0.99,
              sum by (namespace, group, le) (rate(fenceline_wait_seconds_bucket{group!="leader"}[5m]))
            ) > 5
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: More than 1% of grants in the group {{ $labels.group }} take over 5 s.
            runbook: docs/runbook.md#fencelinelongwaits
        - alert: FencelineLongQueues
          expr: sum by (namespace, group) (fenceline_waiters{group!="leader"}) > 100
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Over 100 callers are waiting in the group {{ $labels.group }}.
            runbook: docs/runbook.md#fencelinelongqueues
        - alert: FencelineLeasesExpiring
          expr: |-
            sum by (namespace, group) (increase(fenceline_leases_expired_total[10m])) > 5
              and sum by (namespace, group) (increase(fenceline_leases_expired_total[10m]))
                > 0.01 * sum by (namespace, group) (increase(fenceline_acquires_total{outcome="granted"}[10m]))
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Leases in the group {{ $labels.group }} keep running out without a release.
            runbook: docs/runbook.md#fencelineleasesexpiring
    - name: fenceline-redis
      rules:
        - alert: FencelineRedisUnreachable
          expr: count by (namespace) (fenceline_redis_up == 0)
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: "{{ $value }} of the gateways can't reach Redis."
            runbook: docs/runbook.md#fencelineredisunreachable
        - alert: FencelineRedisFull
          expr: max by (namespace) (avg_over_time(fenceline_redis_full[2m])) > 0.25
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: Redis is at maxmemory, so new leases are refused.
            runbook: docs/runbook.md#fencelineredisfull
        - alert: FencelineRedisSlow
          expr: histogram_quantile(0.99, sum by (namespace, le) (rate(fenceline_redis_seconds_bucket[5m]))) > 0.1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: More than 1% of calls to Redis take over 100 ms.
            runbook: docs/runbook.md#fencelineredisslow
        - alert: FencelineReplicaBehind
          expr: |-
            sum by (namespace) (rate(fenceline_confirmations_total{outcome=~"majority|failed"}[2m]))
              / sum by (namespace) (rate(fenceline_confirmations_total[2m])) > 0.1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: A Redis replica isn't acknowledging grants.
            runbook: docs/runbook.md#fencelinereplicabehind
        - alert: FencelineMirrorBehind
          expr: fenceline_mirror_lag_seconds > 1 and fenceline_redis_up == 1
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: The mirror of {{ $labels.instance }} is {{ $value | humanizeDuration }} behind.
            runbook: docs/runbook.md#fencelinemirrorbehind
        - alert: FencelineRecovered
          expr: max by (namespace) (increase(fenceline_recoveries_total[10m])) > 0
          labels:
            severity: info
          annotations:
            summary: Redis lost data or failed over, and the gateways replayed their leases.
            runbook: docs/runbook.md#fencelinerecovered
        - alert: FencelineAlwaysRecovering
          expr: max by (namespace) (avg_over_time(fenceline_recovering[2m])) > 0.5
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: A recovery window is open most of the time, so little is granted.
            runbook: docs/runbook.md#fencelinealwaysrecovering
        - alert: FencelineLeasesDropped
          expr: sum by (namespace) (increase(fenceline_leases_replayed_total{outcome="dropped"}[10m])) > 0
          labels:
            severity: warning
          annotations:
            summary: A recovery couldn't keep every lease.
            runbook: docs/runbook.md#fencelineleasesdropped
