# Prometheus alert rules for Tideline. docs/monitoring.md says what to do about each.
# They take one job to be one cluster, and leave out `instance`, so that an alert outlasts a
# change of leader.
groups:
  - name: tideline
    rules:
      # The second half covers a cluster of which no node answers.
      - alert: TidelineNoLeader
        expr: |
          max without (instance) (tideline_is_leader) == 0
          or
          max without (instance) (up == 0 and max_over_time(tideline_is_leader[1d])) == 0
            unless max without (instance) (tideline_is_leader)
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: No node of {{ $labels.job }} leads, so every call fails.

      # Without a leader no gateway has a link, and the rule above says so once.
      - alert: TidelineGatewayUnlinked
        expr: |
          tideline_gateway_linked == 0
          unless on (job) max by (job) (tideline_is_leader) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has no link to the leader, so its clients' calls fail."

      - alert: TidelineClockLead
        expr: max without (instance) (tideline_clock_lead_seconds) > 5
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Timestamps are {{ $value | humanizeDuration }} ahead of the wall clock.

      - alert: TidelineClockStep
        expr: increase(tideline_clock_steps_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: The wall clock of {{ $labels.instance }} stepped forward, and is believed after ten minutes there.

      - alert: TidelineRolledBack
        expr: max without (instance) (tideline_rollback_refusals_total) > 0
        labels:
          severity: critical
        annotations:
          summary: A client has seen more of the log than {{ $labels.job }} has, so timestamps may repeat.

      # The second half is for domains that are no clock, where only standing still tells.
      - alert: TidelineCollectionStalled
        expr: |
          max without (instance) (tideline_collection_lag_seconds) > 60
          or
          max without (instance) (
            tideline_collection_lag_ticks > 0
            and changes(tideline_collection_upper_ticks[5m]) == 0
            unless tideline_collection_lag_seconds
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The upper of {{ $labels.collection }} is not keeping up, so strict reads of it wait.

      # The holds of timelines and inputs stand still only because a collection does.
      - alert: TidelineOldHold
        expr: |
          max without (instance) (tideline_hold_age_seconds{kind!~"timeline|input"}) > 6 * 3600
          or
          max without (instance) (tideline_hold_lag_seconds{kind!~"timeline|input"}) > 6 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.kind }} hold {{ $labels.name }} of {{ $labels.holder }} keeps history from compaction.

      - alert: TidelineOrphanedWrite
        expr: max without (instance) (tideline_orphaned_writes) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A writer died with a write open, so strict reads wait. SHOW WRITES lists it.

      # In its last 30 days, or the last quarter of a life that is short. Each node has its own files.
      - alert: TidelineCertificateExpiring
        expr: |
          tideline_certificate_expiry_time_seconds - time() < clamp_max(
            (tideline_certificate_expiry_time_seconds - tideline_certificate_start_time_seconds) / 4,
            30 * 86400
          )
        labels:
          severity: warning
        annotations:
          summary: The --{{ $labels.file }} of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}.
