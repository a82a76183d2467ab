# After a change, run `npm run generate:deploy`, and add a case to alerts.test.yaml.
# Each rule keeps the namespace label, where there is one, to tell deployments apart.
# The links lead to this Prometheus, given --web.user-assets=docs. docs/deployment.md shows how to set another address.
groups:
  - name: fenceline-service
    rules:
      - alert: FencelineDown
        expr: max by (namespace) (up{job="fenceline"}) == 0 or absent(up{job="fenceline"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No gateway answers a scrape.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinedown"

      - alert: FencelineOneGateway
        expr: sum by (namespace) (up{job="fenceline"}) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Only one gateway is running.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelineonegateway"

      # A gateway that has stood aside after a move grants nothing.
      - alert: FencelineSplitDeployment
        expr: |-
          count by (namespace, job) (
            count by (namespace, job, deployment) (
              fenceline_build_info{deployment!=""} and ignoring (version, deployment) fenceline_redis_up == 1
            )
          ) > 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: The gateways use {{ $value }} separate sets of locks, so a lock can have two holders.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinesplitdeployment"

      # The range is well below `for`, so that the errors of one long recovery window page nobody.
      - alert: FencelineErrors
        expr: |-
          sum by (namespace) (rate(fenceline_acquires_total{outcome="error"}[2m]))
            / sum by (namespace) (rate(fenceline_acquires_total[2m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of acquires end in an error."
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelineerrors"

      - alert: FencelineNearLimit
        expr: max by (namespace, limit) (fenceline_limit_used_ratio) >= 0.8
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of --max-{{ $labels.limit }} is in use."
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinenearlimit"

      - alert: FencelineRefusals
        expr: |-
          sum by (namespace, code) (
            rate(fenceline_refusals_total{code=~"RESOURCE_EXHAUSTED|UNAUTHENTICATED|PERMISSION_DENIED"}[2m])
          ) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Calls are being refused with {{ $labels.code }}.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinerefusals"

      # Automatic renewal usually comes with a third of the life left, so the last fifth means that it failed.
      - alert: FencelineCertificateExpiring
        expr: |-
          min by (namespace, file, subject) (
            fenceline_certificate_expiry_timestamp_seconds - time() > 0 < clamp_max(
              (fenceline_certificate_expiry_timestamp_seconds - fenceline_certificate_start_timestamp_seconds) / 5,
              14 * 86400
            )
          )
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The certificate {{ $labels.subject }} in --{{ $labels.file }} expires in {{ $value | humanizeDuration }}.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinecertificateexpiring"

      - alert: FencelineCertificateExpired
        expr: min by (namespace, file, subject) (fenceline_certificate_expiry_timestamp_seconds) <= time()
        labels: { severity: critical }
        annotations:
          summary: The certificate {{ $labels.subject }} in --{{ $labels.file }} has expired.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinecertificateexpired"

  # Locks in the groups "leader" and "(long-lived)" are meant to be held, waited for, refused and left to run out.
  - name: fenceline-locks
    rules:
      # The range covers a job that is refused every five minutes. With `for`, it leaves out a long job
      # that is refused only as it starts on its other hosts.
      - alert: FencelineLockStuck
        expr: |-
          max by (namespace, group) (fenceline_oldest_hold_seconds{group!="leader", group!="(long-lived)"}) > 300
            and (
              max by (namespace, group) (fenceline_oldest_wait_seconds) > 60
                or sum by (namespace, group) (rate(fenceline_acquires_total{outcome=~"busy|cancelled"}[6m])) > 0
            )
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: A lock in the group {{ $labels.group }} has been held for {{ $value | humanizeDuration }}, and callers are kept out.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinelockstuck"

      - alert: FencelineQueueSlow
        expr: |-
          max by (namespace, group) (fenceline_oldest_wait_seconds{group!="leader", group!="(long-lived)"}) > 300
            unless max by (namespace, group) (fenceline_oldest_hold_seconds) > 300
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A caller in the group {{ $labels.group }} has waited for {{ $value | humanizeDuration }}, though no hold is that old.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinequeueslow"

      - alert: FencelineLongWaits
        expr: |-
          histogram_quantile(0.99,
            sum by (namespace, group, le) (rate(fenceline_wait_seconds_bucket{group!="leader", group!="(long-lived)"}[5m]))
          ) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than 1% of grants in the group {{ $labels.group }} take over 5 s.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinelongwaits"

      # A flash sale ends before `for` does. A job that 300 hosts try each minute stays below the rate.
      - alert: FencelineOftenBusy
        expr: |-
          (sum by (namespace, group) (rate(fenceline_acquires_total{outcome="busy", group!="leader", group!="(long-lived)"}[2m])) > 5)
            / sum by (namespace, group) (rate(fenceline_acquires_total[2m])) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of acquires in the group {{ $labels.group }} are refused because the lock is taken."
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelineoftenbusy"

      # It takes three expiries, and the range covers the five minutes between the restarts of a crashing pod.
      # In a busy group one such holder is under 1%, and shows by the callers that it keeps waiting.
      - alert: FencelineLeasesExpiring
        expr: |-
          sum by (namespace, group) (rate(fenceline_leases_expired_total{group!="leader", group!="(long-lived)"}[7m])) > 0
            and (
              sum by (namespace, group) (rate(fenceline_leases_expired_total[7m]))
                  > 0.01 * sum by (namespace, group) (rate(fenceline_acquires_total{outcome="granted"}[7m]))
                or max by (namespace, group) (max_over_time(fenceline_oldest_wait_seconds[7m])) > 10
            )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Leases in the group {{ $labels.group }} keep running out without a release.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelineleasesexpiring"

      # The range remembers a leader that new gateways have never seen. An outage has its own alerts.
      - alert: FencelineNoLeader
        expr: |-
          max by (namespace, group) (max_over_time(fenceline_long_lived_leases{group=~"leader:.*"}[1d])) > 0
            unless max by (namespace, group) (fenceline_long_lived_leases) > 0
            and on (namespace) max by (namespace) (fenceline_redis_up) == 1
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: Nobody holds {{ $labels.group }}.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinenoleader"

      - alert: FencelineLockNeverEnds
        expr: max by (namespace, group) (fenceline_long_lived_forever_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A lock in the group {{ $labels.group }} has no time limit, and has been held for {{ $value | humanizeDuration }}.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinelockneverends"

  - name: fenceline-redis
    rules:
      - alert: FencelineRedisUnreachable
        expr: count by (namespace) (fenceline_redis_up == 0)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} of the gateways can't reach Redis."
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelineredisunreachable"

      - alert: FencelineRedisFull
        expr: max by (namespace) (avg_over_time(fenceline_redis_full[2m])) > 0.25
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Redis is at maxmemory, so new leases are refused.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelineredisfull"

      - alert: FencelineRedisSlow
        expr: histogram_quantile(0.99, sum by (namespace, le) (rate(fenceline_redis_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than 1% of calls to Redis take over 100 ms.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelineredisslow"

      - alert: FencelineReplicaBehind
        expr: |-
          sum by (namespace) (rate(fenceline_confirmations_total{outcome=~"majority|failed"}[2m]))
            / sum by (namespace) (rate(fenceline_confirmations_total[2m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A Redis replica isn't acknowledging grants.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinereplicabehind"

      # The lag also rises while Redis is unreachable, which has its own alert.
      - alert: FencelineMirrorBehind
        expr: fenceline_mirror_lag_seconds > 1 and fenceline_redis_up == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The mirror of {{ $labels.instance }} is {{ $value | humanizeDuration }} behind.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinemirrorbehind"

      - alert: FencelineRecovered
        expr: max by (namespace) (increase(fenceline_recoveries_total[10m])) > 0
        labels: { severity: info }
        annotations:
          summary: Redis lost data or failed over, and the gateways replayed their leases.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinerecovered"

      - alert: FencelineAlwaysRecovering
        expr: max by (namespace) (avg_over_time(fenceline_recovering[2m])) > 0.5
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A recovery window is open most of the time, so little is granted.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelinealwaysrecovering"

      - alert: FencelineLeasesDropped
        expr: sum by (namespace) (increase(fenceline_leases_replayed_total{outcome="dropped"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A recovery couldn't keep every lease.
          runbook_url: "{{ $externalURL }}/user/runbook.md#fencelineleasesdropped"
