# Keeping to one cluster, and to one history.
before_each:
  - sql: [CREATE TIME DOMAIN d (TYPE COUNTER), "SELECT finalize(500, 'd')"]

steps_in_common:
  - &refused {call: ts, timeout_ms: 5000, error: wrong_cluster}

cases:
  strangers_are_passed_over:
    steps:
      - {stage: add_stranger}
      - {call: open, addresses: "$stranger,$addresses", cluster: $cluster}
      - {call: ts, timeline: d, ok: d@500}
      - {call: cluster, ok: $cluster}
      - {call: open, client: b}
      - {call: cluster, client: b, ok: $cluster}
      - call: open
        client: c
        environment: {TIDELINE_CLUSTER: $stranger_id}
        timeout_ms: 5000
        error: {code: wrong_cluster, message: {has: $stranger_id}}

  a_cluster_made_anew_is_refused:
    steps:
      - {call: open}
      - {stage: wipe}
      - wire: down
      - {stage: start}
      - wire: up
      - *refused
      - *refused
      - {call: cluster, ok: $cluster}

  a_log_that_was_rolled_back_is_refused:
    steps:
      - {stage: copy_disk}
      - {call: open}
      - {call: next, timeline: d, count: 100, ok: d@501}
      - wire: down
      - {stage: roll_back_disk}
      - {stage: start}
      - wire: up
      - {call: next, timeline: d, count: 1, error: went_back}
      - {call: ts, timeline: d, error: went_back}

  what_was_seen_after_hello_counts_too:
    steps:
      - {call: open}
      - {stage: copy_disk}
      - {call: next, timeline: d, count: 100, ok: d@501}
      - wire: down
      - {stage: roll_back_disk}
      - {stage: start}
      - wire: up
      - {call: next, timeline: d, count: 1, error: went_back}

  a_restored_cluster_is_taken_for_good:
    steps:
      - sql: CREATE COLLECTION a (TIME DOMAIN d, UPPER 501)
      - {call: open}
      - {call: acquire, collections: [a], as: h}
      - {stage: copy_disk}
      - {stage: restore, floors: [d=1000]}
      - {stage: start}
      - {call: next, timeline: d, count: 1, ok: {above: d@1000}}
      - {call: release, hold: $h, error: hold_lost}
      - {stage: roll_back_disk}
      - {stage: start}
      - *refused
