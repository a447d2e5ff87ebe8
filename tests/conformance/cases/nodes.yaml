# Finding a node, and moving on when it fails.
steps_in_common:
  - &define
    sql:
      - CREATE TIME DOMAIN d (TYPE COUNTER)
      - CREATE COLLECTION a (TIME DOMAIN d, UPPER 1, RETAIN HISTORY 0)
  - &next {call: next, count: 1, ok: {above: $last}, keep: last}

cases:
  dead_and_silent_addresses_are_passed_over:
    steps:
      - {call: open, addresses: "$silent,$dead,$addresses", timeout_ms: 20000}
      - {call: ts}

  no_node_answers:
    steps:
      - {call: open, addresses: "$dead,$silent", timeout_ms: 500, error: unreachable}

  a_call_waits_for_a_node_that_restarts:
    steps:
      - *define
      - {call: open}
      - {call: next, timeline: d, count: 1, ok: d@1}
      - {stage: kill, which: 0}
      - {call: ts, timeout_ms: 200, error: {one_of: [unreachable, unavailable, timeout]}}
      - {call: next, timeline: d, count: 1, as: waiting, pending: true}
      - {stage: start}
      - {answer: waiting, ok: d@2}

  a_session_survives_the_loss_of_each_node:
    stage: {nodes: 3}
    steps:
      - *define
      - {call: open, lease_ms: 30000}
      - {call: sql, statement: CREATE TEMPORARY TIMELINE own (TIME DOMAIN d)}
      - {call: sql, statement: SET timeline = own}
      - {call: claim, collections: [a]}
      - {call: acquire, collections: [a], as: h, ok: {ts: d@0}}
      - {call: watch, collections: [a], as: w, pending: true}
      - {update: w, has: {name: a, upper: d@1}}
      - {call: next, count: 1, ok: d@1, keep: last}
      - {stage: kill, which: 0}
      - *next
      - {stage: start}
      - {stage: pause, which: 1}
      - *next
      - {stage: start}
      - {stage: pause, which: 2}
      - *next
      - {stage: start}
      - {stage: pause, which: 0}
      - *next
      - {call: advance, uppers: [{collection: a, ts: d@50}]}
      - {update: w, has: {name: a, since: d@0, upper: d@50}}
      - {call: release, hold: $h, ok: null}

  the_members_are_a_last_resort:
    stage: {nodes: 3}
    steps:
      - {call: open, addresses: $first}
      - {stage: kill, which: 0}
      - {call: ts}
