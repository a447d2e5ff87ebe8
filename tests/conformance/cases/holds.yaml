# Holds, and the lease on which they rest.
before_each:
  - sql:
      - CREATE TIME DOMAIN d (TYPE COUNTER)
      - SELECT finalize(5, 'd')
      - CREATE COLLECTION a (TIME DOMAIN d, UPPER 100, RETAIN HISTORY 0)
      - CREATE COLLECTION b (TIME DOMAIN d, UPPER 100, RETAIN HISTORY 0)
      - CREATE COLLECTION late (TIME DOMAIN d)

steps_in_common:
  - &held {until: SHOW HOLDS, where: {kind: session}, rows: [{ts: 5}]}
  - &none_held {until: SHOW HOLDS, where: {kind: session}, rows: []}
  - &acquire {call: acquire, collections: [a], as: h, ok: {ts: d@5, ready: true}}

cases:
  a_hold_keeps_since_back_until_its_scope_ends:
    steps:
      - {call: open}
      - *acquire
      - {call: trusted_ms, hold: $h, ok: {above: 0}}
      - sql: SELECT finalize(50, 'd')
      - {until: "SHOW COLLECTIONS LIKE 'b'", rows: [{since: 50}]}
      - {call: frontiers, collections: [a], ok: [{since: d@5}]}
      - {call: release, hold: $h, ok: null}
      - {until: "SHOW COLLECTIONS LIKE 'a'", rows: [{since: 50}]}

  an_idle_client_keeps_its_lease:
    steps:
      - {call: open, lease_ms: 3000}
      - *acquire
      - sleep: 3.5
      - {call: trusted_ms, hold: $h, ok: {above: 0}}
      - {call: release, hold: $h}

  a_hold_ends_with_the_lease_and_the_session_goes_on:
    steps:
      - {call: open, lease_ms: 1500}
      - {call: sql, statement: SET timeline = d}
      - *acquire
      - freeze: a
      - *none_held
      - thaw: a
      - {call: trusted_ms, hold: $h, ok: 0}
      - {call: ts, ok: d@5}
      - {call: trusted_ms, hold: $h, ok: 0}
      - {call: acquire, collections: [b], as: another}
      - {call: release, hold: $h, error: hold_lost}
      - {call: release, hold: $another}
      - *none_held

  a_hold_is_not_trusted_while_the_cluster_is_away:
    steps:
      - {call: open, lease_ms: 1500, timeout_ms: 3000}
      - *acquire
      - wire: down
      - *none_held
      - {call: trusted_ms, hold: $h, ok: 0}
      - call: release
        hold: $h
        error: {one_of: [hold_lost, unavailable, unreachable, timeout]}

  a_hold_that_the_server_ends_takes_no_other_with_it:
    steps:
      - {call: open}
      - *acquire
      - {call: acquire, collections: [b], as: kept}
      - sql: DROP COLLECTION a CASCADE
      - {call: ts, timeline: d}
      - {call: trusted_ms, hold: $h, ok: 0}
      - wire: cut
      - {call: release, hold: $h, error: hold_lost}
      - {call: release, hold: $kept}

  a_dropped_session_loses_its_holds:
    steps:
      - {call: open, application: dropped}
      - *acquire
      - {until: SHOW SESSIONS, where: {application: dropped}, rows: [{holds: 1}], keep: session}
      - sql: DROP SESSION $session
      - {call: ts, timeline: d, ok: d@5}
      - {call: release, hold: $h, error: hold_lost}

  closing_frees_holds_at_once:
    steps:
      - {call: open, lease_ms: 60000}
      - *acquire
      - {call: read, collections: [late], as: waiting, pending: true}
      - {until: SHOW HOLDS, where: {kind: read}, rows: [{ts: 5}]}
      - {call: close}
      - {answer: waiting, error: closed}
      - *none_held

  an_acquire_whose_reply_is_lost_leaves_one_hold:
    steps:
      - {call: open}
      - wire: drop_replies
      - {call: acquire, collections: [a], as: h, pending: true}
      - *held
      - wire: cut
      - {answer: h, ok: {ts: d@5}}
      - *held
      - {call: release, hold: $h}
      - *none_held

  a_cancelled_acquire_leaves_no_hold:
    steps:
      - {call: open, lease_ms: 60000}
      - {stage: pause, which: 0}
      - {call: acquire, collections: [a], cancellable: true, as: h, pending: true}
      - sleep: 0.2
      - {call: cancel, order: $h}
      - {answer: h, error: cancelled}
      - {stage: start}
      - {call: ts, timeline: d}
      - *none_held

  an_acquire_that_times_out_leaves_no_hold:
    steps:
      - {call: open, lease_ms: 60000}
      - {stage: pause, which: 0}
      - call: acquire
        collections: [a]
        timeout_ms: 200
        error: {one_of: [timeout, unreachable, unavailable]}
      - {stage: start}
      - {call: ts, timeline: d}
      - *none_held

  a_release_whose_reply_is_lost_takes_no_other_hold_with_it:
    steps:
      - {call: open}
      - *acquire
      - {call: acquire, collections: [b], as: kept}
      - wire: drop_replies
      - {call: release, hold: $h, as: leaving, pending: true}
      - *held
      - wire: cut
      - {answer: leaving, ok: null}
      - *held
      - {call: trusted_ms, hold: $kept, ok: {above: 0}}
      - {call: release, hold: $kept}
      - *none_held

  named_holds:
    steps:
      - {call: open}
      - {call: hold, name: backup, collections: [a], ts: d@6, ttl_ms: 3600000, max_hold_lag: 20}
      - {call: hold, name: backup, collections: [a], ts: d@8}
      - {until: SHOW HOLDS, where: {name: backup}, rows: [{ts: 8, max_hold_lag: "20"}]}
      - sql: SELECT finalize(90, 'd')
      - {until: SHOW LOST HOLDS, rows: [{name: backup}]}
      - {call: hold, name: backup, collections: [a], ts: d@90, error: hold_lost}
