# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s

tests:
  - name: no leader
    interval: 15s
    input_series:
      # A failover, which takes one scrape.
      - {series: 'tideline_is_leader{job="healthy", instance="a"}', values: 1x3 stale}
      - {series: 'up{job="healthy", instance="a"}', values: 1x3 0x40}
      - {series: 'tideline_is_leader{job="healthy", instance="b"}', values: 0x4 1x40}
      - {series: 'tideline_is_leader{job="split", instance="a"}', values: 1x7 0x40}
      - {series: 'tideline_is_leader{job="split", instance="b"}', values: 0x48}
      - {series: 'tideline_is_leader{job="gone", instance="a"}', values: 1x7 stale}
      - {series: 'up{job="gone", instance="a"}', values: 1x7 0x40}
      - {series: 'up{job="not_tideline", instance="a"}', values: 0x48}
    alert_rule_test:
      - {alertname: TidelineNoLeader, eval_time: 1m}
      - {alertname: TidelineNoLeader, eval_time: 2m}
      - alertname: TidelineNoLeader
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: split, severity: critical}
            exp_annotations: {summary: "No node of split leads, so every call fails."}
          - exp_labels: {job: gone, severity: critical}
            exp_annotations: {summary: "No node of gone leads, so every call fails."}

  - name: gateway without a link
    interval: 15s
    input_series:
      - {series: 'tideline_is_leader{job="led", instance="a"}', values: 1x20}
      - {series: 'tideline_gateway_linked{job="led", instance="a"}', values: 1x20}
      - {series: 'tideline_gateway_linked{job="led", instance="blip"}', values: 1x6 0 1x12}
      - {series: 'tideline_gateway_linked{job="led", instance="cut_off"}', values: 1x6 0x13}
      - {series: 'tideline_is_leader{job="leaderless", instance="a"}', values: 0x20}
      - {series: 'tideline_gateway_linked{job="leaderless", instance="a"}', values: 0x20}
      - {series: 'tideline_gateway_linked{job="proxies", instance="p"}', values: 1x6 0x13}
    alert_rule_test:
      - {alertname: TidelineGatewayUnlinked, eval_time: 2m}
      - alertname: TidelineGatewayUnlinked
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: led, instance: cut_off, severity: critical}
            exp_annotations:
              summary: cut_off has no link to the leader, so its clients' calls fail.
          - exp_labels: {job: proxies, instance: p, severity: critical}
            exp_annotations:
              summary: p has no link to the leader, so its clients' calls fail.

  - name: clock lead
    interval: 1m
    input_series:
      - {series: 'tideline_clock_lead_seconds{job="failed_over", instance="a"}', values: 1x10}
      - {series: 'tideline_clock_lead_seconds{job="jumped", instance="a"}', values: 0 90 90 stale}
      - {series: 'tideline_clock_lead_seconds{job="jumped", instance="b"}', values: _ _ _ 90x5}
    alert_rule_test:
      - {alertname: TidelineClockLead, eval_time: 2m}
      - alertname: TidelineClockLead
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: jumped, severity: warning}
            exp_annotations: {summary: Timestamps are 1m 30s ahead of the wall clock.}

  - name: clock step
    interval: 1m
    input_series:
      - {series: 'tideline_clock_steps_total{instance="steady"}', values: 0x30}
      - {series: 'tideline_clock_steps_total{instance="glitch"}', values: 0x2 1x28}
    alert_rule_test:
      - {alertname: TidelineClockStep, eval_time: 2m}
      - alertname: TidelineClockStep
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: glitch, severity: critical}
            exp_annotations:
              summary: The wall clock of glitch stepped forward, and is believed after ten minutes there.
      - {alertname: TidelineClockStep, eval_time: 20m}

  - name: rolled back
    interval: 1m
    input_series:
      - {series: 'tideline_rollback_refusals_total{job="sound", instance="a"}', values: 0x5}
      - {series: 'tideline_rollback_refusals_total{job="old", instance="a"}', values: 0 0 3x3}
    alert_rule_test:
      - {alertname: TidelineRolledBack, eval_time: 1m}
      - alertname: TidelineRolledBack
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: old, severity: critical}
            exp_annotations:
              summary: A client has seen more of the log than old has, so timestamps may repeat.

  - name: stalled collection
    interval: 1m
    input_series:
      - {series: 'tideline_collection_lag_seconds{collection="stopped"}', values: 0+60x20}
      - {series: 'tideline_collection_lag_seconds{collection="prompt"}', values: 1x20}
      - {series: 'tideline_collection_lag_ticks{collection="stuck"}', values: 7x20}
      - {series: 'tideline_collection_upper_ticks{collection="stuck"}', values: 1+1x2 3x18}
      - {series: 'tideline_collection_lag_ticks{collection="moving"}', values: 7x20}
      - {series: 'tideline_collection_upper_ticks{collection="moving"}', values: 1+9x20}
      - {series: 'tideline_collection_lag_ticks{collection="idle"}', values: 0x20}
      - {series: 'tideline_collection_upper_ticks{collection="idle"}', values: 5x20}
    alert_rule_test:
      - {alertname: TidelineCollectionStalled, eval_time: 6m}
      - alertname: TidelineCollectionStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {collection: stopped, severity: warning}
            exp_annotations: {summary: "The upper of stopped is not keeping up, so strict reads of it wait."}
          - exp_labels: {collection: stuck, severity: warning}
            exp_annotations: {summary: "The upper of stuck is not keeping up, so strict reads of it wait."}

  - name: old hold
    interval: 1m
    input_series:
      - {series: 'tideline_hold_age_seconds{kind="named", name="left", holder="etl"}', values: 21500+60x20}
      - {series: 'tideline_hold_age_seconds{kind="named", name="slow", holder="etl"}', values: 5x20}
      - {series: 'tideline_hold_lag_seconds{kind="named", name="slow", holder="etl"}', values: 21500+60x20}
      - {series: 'tideline_hold_age_seconds{kind="named", name="young", holder="etl"}', values: 0+60x20}
      - {series: 'tideline_hold_age_seconds{kind="timeline", name="idle"}', values: 90000+60x20}
    alert_rule_test:
      - {alertname: TidelineOldHold, eval_time: 5m}
      - alertname: TidelineOldHold
        eval_time: 10m
        exp_alerts:
          - exp_labels: {kind: named, name: left, holder: etl, severity: warning}
            exp_annotations: {summary: The named hold left of etl keeps history from compaction.}
          - exp_labels: {kind: named, name: slow, holder: etl, severity: warning}
            exp_annotations: {summary: The named hold slow of etl keeps history from compaction.}

  - name: orphaned write
    interval: 15s
    input_series:
      - {series: 'tideline_orphaned_writes{job="prod", instance="a"}', values: 0 1 1 0x8 1x20}
    alert_rule_test:
      - {alertname: TidelineOrphanedWrite, eval_time: 30s}
      - {alertname: TidelineOrphanedWrite, eval_time: 2m}
      - alertname: TidelineOrphanedWrite
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: prod, severity: critical}
            exp_annotations: {summary: "A writer died with a write open, so strict reads wait. SHOW WRITES lists it."}

  # A certificate for a day, and an authority that has 31 days left of a year.
  - name: expiring certificates
    interval: 5m
    input_series:
      - {series: 'tideline_certificate_start_time_seconds{instance="a", file="tls-cert"}', values: 0x227 68400x400}
      - {series: 'tideline_certificate_expiry_time_seconds{instance="a", file="tls-cert"}', values: 86400x227 154800x400}
      - {series: 'tideline_certificate_start_time_seconds{instance="a", file="tls-ca"}', values: -28857600x600}
      - {series: 'tideline_certificate_expiry_time_seconds{instance="a", file="tls-ca"}', values: 2678400x600}
    alert_rule_test:
      - {alertname: TidelineCertificateExpiring, eval_time: 17h}
      - alertname: TidelineCertificateExpiring
        eval_time: 18h30m
        exp_alerts:
          - exp_labels: {instance: a, file: tls-cert, severity: warning}
            exp_annotations: {summary: The --tls-cert of a expires in 5h 30m 0s.}
      - {alertname: TidelineCertificateExpiring, eval_time: 23h}
      - alertname: TidelineCertificateExpiring
        eval_time: 25h
        exp_alerts:
          - exp_labels: {instance: a, file: tls-ca, severity: warning}
            exp_annotations: {summary: The --tls-ca of a expires in 29d 23h 0m 0s.}
