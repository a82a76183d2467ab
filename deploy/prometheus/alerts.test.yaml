# promtool test rules deploy/prometheus/alerts.test.yaml
# These cases give Prometheus no external URL, so each link begins with its path.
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
              runbook_url: /user/runbook.md#fencelinedown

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
              runbook_url: /user/runbook.md#fencelinedown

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
              runbook_url: /user/runbook.md#fencelineonegateway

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
              runbook_url: /user/runbook.md#fencelineerrors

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
              runbook_url: /user/runbook.md#fencelinerefusals

  - name: one lock sticks in a busy group, with a waiter, with refused callers, or with callers that leave
    interval: 1m
    input_series:
      - series: fenceline_oldest_hold_seconds{group="stock", instance="a"}
        values: 0+60x20
      - series: fenceline_oldest_hold_seconds{group="stock", instance="b"}
        values: 0+60x20
      - series: fenceline_oldest_wait_seconds{group="stock", instance="a"}
        values: 0x20
      - series: fenceline_oldest_wait_seconds{group="stock", instance="b"}
        values: 0+60x20
      - series: fenceline_acquires_total{group="stock", outcome="granted"}
        values: 0+60000x20
      - series: fenceline_oldest_hold_seconds{group="order"}
        values: 0+60x20
      - series: fenceline_acquires_total{group="order", outcome="granted"}
        values: 0+60000x20
      - series: fenceline_acquires_total{group="order", outcome="busy"}
        values: 0+1x20
      - series: fenceline_oldest_hold_seconds{group="cart"}
        values: 0+60x20
      - series: fenceline_acquires_total{group="cart", outcome="cancelled"}
        values: 0+1x20
    alert_rule_test:
      - { eval_time: 8m, alertname: FencelineLockStuck, exp_alerts: [] }
      - { eval_time: 8m, alertname: FencelineQueueSlow, exp_alerts: [] }
      - eval_time: 10m
        alertname: FencelineLockStuck
        exp_alerts:
          - exp_labels: { severity: warning, group: stock }
            exp_annotations:
              summary: A lock in the group stock has been held for 10m 0s, and callers are kept out.
              runbook_url: /user/runbook.md#fencelinelockstuck
          - exp_labels: { severity: warning, group: order }
            exp_annotations:
              summary: A lock in the group order has been held for 10m 0s, and callers are kept out.
              runbook_url: /user/runbook.md#fencelinelockstuck
          - exp_labels: { severity: warning, group: cart }
            exp_annotations:
              summary: A lock in the group cart has been held for 10m 0s, and callers are kept out.
              runbook_url: /user/runbook.md#fencelinelockstuck
      - { eval_time: 20m, alertname: FencelineQueueSlow, exp_alerts: [] }

  - name: a job hangs and is refused every five minutes, while a long job is refused only as it starts
    interval: 1m
    input_series:
      - series: fenceline_oldest_hold_seconds{group="cron"}
        values: 0+60x20
      - series: fenceline_acquires_total{group="cron", outcome="busy"}
        values: 0x4 1x4 2x4 3x4 4
      - series: fenceline_oldest_hold_seconds{group="backup"}
        values: 0+60x20
      - series: fenceline_acquires_total{group="backup", outcome="busy"}
        values: 0 50x19
      - series: fenceline_oldest_wait_seconds{group="backup"}
        values: 0x20
    alert_rule_test:
      - eval_time: 9m
        alertname: FencelineLockStuck
        exp_alerts:
          - exp_labels: { severity: warning, group: cron }
            exp_annotations:
              summary: A lock in the group cron has been held for 9m 0s, and callers are kept out.
              runbook_url: /user/runbook.md#fencelinelockstuck
      - eval_time: 14m
        alertname: FencelineLockStuck
        exp_alerts:
          - exp_labels: { severity: warning, group: cron }
            exp_annotations:
              summary: A lock in the group cron has been held for 14m 0s, and callers are kept out.
              runbook_url: /user/runbook.md#fencelinelockstuck

  - name: one queue moves too slowly, and another keeps up
    interval: 1m
    input_series:
      - series: fenceline_oldest_wait_seconds{group="export"}
        values: 0+60x20
      - series: fenceline_oldest_hold_seconds{group="export"}
        values: 20x20
      - series: fenceline_oldest_wait_seconds{group="stock"}
        values: 200x20
      - series: fenceline_oldest_hold_seconds{group="stock"}
        values: 1x20
    alert_rule_test:
      - { eval_time: 6m, alertname: FencelineQueueSlow, exp_alerts: [] }
      - eval_time: 8m
        alertname: FencelineQueueSlow
        exp_alerts:
          - exp_labels: { severity: warning, group: export }
            exp_annotations:
              summary: A caller in the group export has waited for 8m 0s, though no hold is that old.
              runbook_url: /user/runbook.md#fencelinequeueslow
      - { eval_time: 20m, alertname: FencelineLockStuck, exp_alerts: [] }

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
    alert_rule_test:
      - { eval_time: 9m, alertname: FencelineLongWaits, exp_alerts: [] }
      - eval_time: 15m
        alertname: FencelineLongWaits
        exp_alerts:
          - exp_labels: { severity: warning, group: stock }
            exp_annotations:
              summary: More than 1% of grants in the group stock take over 5 s.
              runbook_url: /user/runbook.md#fencelinelongwaits

  - name: refusals last in one group, unlike a flash sale, a job on many hosts or a small share
    interval: 1m
    input_series:
      - series: fenceline_acquires_total{group="cart", outcome="busy"}
        values: 0+900x30
      - series: fenceline_acquires_total{group="cart", outcome="granted"}
        values: 0+100x30
      - series: fenceline_acquires_total{group="sale", outcome="busy"}
        values: 0+90000x10 900000x19
      - series: fenceline_acquires_total{group="sale", outcome="granted"}
        values: 0+100x30
      - series: fenceline_acquires_total{group="cron", outcome="busy"}
        values: 0+199x30
      - series: fenceline_acquires_total{group="cron", outcome="granted"}
        values: 0+1x30
      - series: fenceline_acquires_total{group="order", outcome="busy"}
        values: 0+900x30
      - series: fenceline_acquires_total{group="order", outcome="granted"}
        values: 0+9000x30
    alert_rule_test:
      - { eval_time: 12m, alertname: FencelineOftenBusy, exp_alerts: [] }
      - eval_time: 17m
        alertname: FencelineOftenBusy
        exp_alerts:
          - exp_labels: { severity: warning, group: cart }
            exp_annotations:
              summary: 90% of acquires in the group cart are refused because the lock is taken.
              runbook_url: /user/runbook.md#fencelineoftenbusy

  - name: a holder keeps crashing, alone or in a busy group, unlike a trickle that delays nobody or one crash
    interval: 1m
    input_series:
      - series: fenceline_leases_expired_total{group="export"}
        values: 0 1x4 2x4 3x4 4x4 5x4
      - series: fenceline_acquires_total{group="export", outcome="granted"}
        values: 1 2x4 3x4 4x4 5x4 6x4
      - series: fenceline_leases_expired_total{group="stock"}
        values: 0+2x30
      - series: fenceline_acquires_total{group="stock", outcome="granted"}
        values: 0+10000x30
      - series: fenceline_oldest_wait_seconds{group="stock"}
        values: 25x30
      - series: fenceline_leases_expired_total{group="order"}
        values: 0+5x30
      - series: fenceline_acquires_total{group="order", outcome="granted"}
        values: 0+10000x30
      - series: fenceline_oldest_wait_seconds{group="order"}
        values: 0.2x30
      - series: fenceline_leases_expired_total{group="report"}
        values: 0x12 50x17
      - series: fenceline_acquires_total{group="report", outcome="granted"}
        values: 0+10x30
    alert_rule_test:
      - { eval_time: 14m, alertname: FencelineLeasesExpiring, exp_alerts: [] }
      - eval_time: 18m
        alertname: FencelineLeasesExpiring
        exp_alerts:
          - exp_labels: { severity: warning, group: export }
            exp_annotations:
              summary: Leases in the group export keep running out without a release.
              runbook_url: /user/runbook.md#fencelineleasesexpiring
          - exp_labels: { severity: warning, group: stock }
            exp_annotations:
              summary: Leases in the group stock keep running out without a release.
              runbook_url: /user/runbook.md#fencelineleasesexpiring

  - name: leaders and long-lived locks are held, waited for, refused and left to run out
    interval: 1m
    input_series:
      - series: fenceline_oldest_hold_seconds{group="leader"}
        values: 0+60x14 0x15
      - series: fenceline_oldest_wait_seconds{group="leader"}
        values: 0+60x30
      - series: fenceline_acquires_total{group="leader", outcome="granted"}
        values: 0+1x30
      - series: fenceline_acquires_total{group="leader", outcome="busy"}
        values: 0+600x30
      - series: fenceline_leases_expired_total{group="leader"}
        values: 0+1x30
      - series: fenceline_wait_seconds_bucket{group="leader", le="5"}
        values: 0x30
      - series: fenceline_wait_seconds_bucket{group="leader", le="10"}
        values: 0+1x30
      - series: fenceline_wait_seconds_bucket{group="leader", le="+Inf"}
        values: 0+1x30
      - series: fenceline_oldest_hold_seconds{group="(long-lived)"}
        values: 0+60x14 0x15
      - series: fenceline_oldest_wait_seconds{group="(long-lived)"}
        values: 0+60x30
      - series: fenceline_acquires_total{group="(long-lived)", outcome="granted"}
        values: 0+1x30
      - series: fenceline_acquires_total{group="(long-lived)", outcome="busy"}
        values: 0+600x30
      - series: fenceline_leases_expired_total{group="(long-lived)"}
        values: 0+1x30
      - series: fenceline_wait_seconds_bucket{group="(long-lived)", le="5"}
        values: 0x30
      - series: fenceline_wait_seconds_bucket{group="(long-lived)", le="10"}
        values: 0+1x30
      - series: fenceline_wait_seconds_bucket{group="(long-lived)", le="+Inf"}
        values: 0+1x30
    alert_rule_test:
      - { eval_time: 14m, alertname: FencelineLockStuck, exp_alerts: [] }
      - { eval_time: 25m, alertname: FencelineQueueSlow, exp_alerts: [] }
      - { eval_time: 25m, alertname: FencelineLongWaits, exp_alerts: [] }
      - { eval_time: 25m, alertname: FencelineOftenBusy, exp_alerts: [] }
      - { eval_time: 25m, alertname: FencelineLeasesExpiring, exp_alerts: [] }

  - name: one gateway's waiters pass the warning in a burst, and the leases stay above it
    interval: 1m
    input_series:
      - series: fenceline_limit_used_ratio{limit="waiters", instance="a"}
        values: 0 0.9 0.1x8
      - series: fenceline_limit_used_ratio{limit="leases", instance="a"}
        values: 0.79x4 0.85x5
    alert_rule_test:
      - { eval_time: 2m, alertname: FencelineNearLimit, exp_alerts: [] }
      - eval_time: 7m
        alertname: FencelineNearLimit
        exp_alerts:
          - exp_labels: { severity: warning, limit: leases }
            exp_annotations:
              summary: 85% of --max-leases is in use.
              runbook_url: /user/runbook.md#fencelinenearlimit

  - name: one service loses its leader and the gateways are replaced, while another changes its leader
    interval: 1m
    input_series:
      - series: fenceline_redis_up{instance="old"}
        values: 1x10 stale
      - series: fenceline_redis_up{instance="new"}
        values: _x10 1x20 0x10
      - series: fenceline_long_lived_leases{group="leader:billing", instance="old"}
        values: 1x5 0x4 stale
      - series: fenceline_long_lived_leases{group="leader:search", instance="old"}
        values: 1x3 0 1x5 stale
      - series: fenceline_long_lived_leases{group="leader:search", instance="new"}
        values: _x10 1x20 0x10
      - series: fenceline_long_lived_leases{group="report", instance="old"}
        values: 1 0x9 stale
    alert_rule_test:
      - { eval_time: 7m, alertname: FencelineNoLeader, exp_alerts: [] }
      - eval_time: 25m
        alertname: FencelineNoLeader
        exp_alerts:
          - exp_labels: { severity: warning, group: "leader:billing" }
            exp_annotations:
              summary: Nobody holds leader:billing.
              runbook_url: /user/runbook.md#fencelinenoleader
      - { eval_time: 38m, alertname: FencelineNoLeader, exp_alerts: [] }

  - name: a lock with no time limit stays held, beside an old leader and jobs that end
    interval: 1m
    input_series:
      - series: fenceline_long_lived_forever_seconds{group="unique"}
        values: 0+60x90
      - series: fenceline_long_lived_forever_seconds{group="import"}
        values: 0+60x50 0+60x40
      - series: fenceline_long_lived_oldest_seconds{group="leader:billing"}
        values: 86400+60x90
    alert_rule_test:
      - { eval_time: 60m, alertname: FencelineLockNeverEnds, exp_alerts: [] }
      - eval_time: 80m
        alertname: FencelineLockNeverEnds
        exp_alerts:
          - exp_labels: { severity: warning, group: unique }
            exp_annotations:
              summary: A lock in the group unique has no time limit, and has been held for 1h 20m 0s.
              runbook_url: /user/runbook.md#fencelinelockneverends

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
              runbook_url: /user/runbook.md#fencelineredisunreachable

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
              runbook_url: /user/runbook.md#fencelineredisfull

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
              runbook_url: /user/runbook.md#fencelineredisslow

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
              runbook_url: /user/runbook.md#fencelinereplicabehind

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
              runbook_url: /user/runbook.md#fencelinemirrorbehind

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
              runbook_url: /user/runbook.md#fencelinerecovered
      - { eval_time: 17m, alertname: FencelineRecovered, exp_alerts: [] }

  - name: a certificate of one hour is renewed after 40 minutes, and then no more
    interval: 1m
    input_series:
      - series: fenceline_certificate_start_timestamp_seconds{file="redis-cert", subject="CN=locks"}
        values: 0x39 2400x70
      - series: fenceline_certificate_expiry_timestamp_seconds{file="redis-cert", subject="CN=locks"}
        values: 3600x39 6000x70
    alert_rule_test:
      - { eval_time: 39m, alertname: FencelineCertificateExpiring, exp_alerts: [] }
      - { eval_time: 87m, alertname: FencelineCertificateExpiring, exp_alerts: [] }
      - eval_time: 92m
        alertname: FencelineCertificateExpiring
        exp_alerts:
          - exp_labels: { severity: warning, file: redis-cert, subject: CN=locks }
            exp_annotations:
              summary: The certificate CN=locks in --redis-cert expires in 8m 0s.
              runbook_url: /user/runbook.md#fencelinecertificateexpiring
      - { eval_time: 99m, alertname: FencelineCertificateExpired, exp_alerts: [] }
      - { eval_time: 101m, alertname: FencelineCertificateExpiring, exp_alerts: [] }
      - eval_time: 101m
        alertname: FencelineCertificateExpired
        exp_alerts:
          - exp_labels: { severity: critical, file: redis-cert, subject: CN=locks }
            exp_annotations:
              summary: The certificate CN=locks in --redis-cert has expired.
              runbook_url: /user/runbook.md#fencelinecertificateexpired

  - name: a CA of ten years comes within two weeks of its end
    interval: 1m
    input_series:
      - series: fenceline_certificate_start_timestamp_seconds{file="tls-client-ca", subject="CN=root"}
        values: -315360000x20
      - series: fenceline_certificate_expiry_timestamp_seconds{file="tls-client-ca", subject="CN=root"}
        values: 1210200x20
    alert_rule_test:
      - { eval_time: 9m, alertname: FencelineCertificateExpiring, exp_alerts: [] }
      - eval_time: 15m
        alertname: FencelineCertificateExpiring
        exp_alerts:
          - exp_labels: { severity: warning, file: tls-client-ca, subject: CN=root }
            exp_annotations:
              summary: The certificate CN=root in --tls-client-ca expires in 13d 23h 55m 0s.
              runbook_url: /user/runbook.md#fencelinecertificateexpiring

  - name: a gateway starts, and later one comes to use another Redis
    interval: 1m
    input_series:
      - series: fenceline_build_info{job="fenceline", instance="a", version="1", deployment="x"}
        values: 1x10
      - series: fenceline_build_info{job="fenceline", instance="b", version="1", deployment=""}
        values: 1x4 stale
      - series: fenceline_build_info{job="fenceline", instance="b", version="1", deployment="y"}
        values: _x5 1x5
      - series: fenceline_redis_up{job="fenceline", instance="a"}
        values: 1x10
      - series: fenceline_redis_up{job="fenceline", instance="b"}
        values: 1x10
    alert_rule_test:
      - { eval_time: 4m, alertname: FencelineSplitDeployment, exp_alerts: [] }
      - eval_time: 7m
        alertname: FencelineSplitDeployment
        exp_alerts:
          - exp_labels: { severity: critical, job: fenceline }
            exp_annotations:
              summary: The gateways use 2 separate sets of locks, so a lock can have two holders.
              runbook_url: /user/runbook.md#fencelinesplitdeployment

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
              runbook_url: /user/runbook.md#fencelinealwaysrecovering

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
              runbook_url: /user/runbook.md#fencelineleasesdropped
