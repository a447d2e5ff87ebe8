# Claims and tracked writes.
before_each:
  - sql:
      - CREATE TIME DOMAIN d (TYPE COUNTER)
      - CREATE COLLECTION a (TIME DOMAIN d, RETAIN HISTORY FOREVER)
      - CREATE COLLECTION auto (TIME DOMAIN d, UPPER AUTO)
  - {call: open, lease_ms: 60000}

cases:
  a_claim_fences_the_former_owner:
    steps:
      - {call: hold, name: h, collections: [a], ts: d@0}
      - {call: claim, collections: [a], holds: [h], keep: first}
      - {call: advance, uppers: [{collection: a, ts: d@5}]}
      - wire: cut
      - {call: advance, uppers: [{collection: a, ts: d@6}]}
      - {call: open, client: b}
      - {call: claim, client: b, collections: [a], holds: [h], ok: {above: $first}, keep: second}
      - {call: advance, uppers: [{collection: a, ts: d@7}], error: fenced}
      - {call: hold, name: h, collections: [a], ts: d@1, error: fenced}
      - wire: cut
      - {call: ts}  # a call that is sent before the client notices the cut is in doubt
      - {call: advance, uppers: [{collection: a, ts: d@7}], error: fenced}
      - {call: advance, uppers: [{collection: a, ts: d@7}], epoch: $second}
      - {call: hold, name: h, collections: [a], ts: d@1, epoch: $second}
      - {call: advance, client: b, uppers: [{collection: a, ts: d@9, from: d@7}]}
      - call: advance
        client: b
        uppers: [{collection: a, ts: d@12, from: d@7}]
        error: {code: upper_mismatch, collection: a, upper: d@9}

  what_is_unsafe_to_repeat_is_not_repeated:
    steps:
      - wire: drop_replies
      - {call: advance, uppers: [{collection: a, ts: d@4, from: d@0}], as: advance, pending: true}
      - {call: claim, collections: [auto], as: claim, pending: true}
      - {call: sql, statement: CREATE TIMELINE once, as: create, pending: true}
      - {until: "SHOW TIMELINES LIKE 'once'", rows: [{name: once}]}
      - {until: "SHOW COLLECTIONS LIKE 'a'", rows: [{upper: 4}]}
      - {until: "SHOW COLLECTIONS LIKE 'auto'", rows: [{epoch: {above: 0}}]}
      - wire: cut
      - {answer: advance, error: unavailable}
      - {answer: claim, error: unavailable}
      - {answer: create, error: unavailable}
      - {call: ts, timeline: d}
      - {requests: claim, at_most: 1}

  a_read_waits_for_an_open_write:
    steps:
      - {call: open_write, collections: [auto], count: 3, ok: {ts: d@1, state: open}}
      - {call: read, collections: [auto], wait: false, ok: {ts: d@3, ready: false}}
      - {call: finish, ts: d@1, ok: null}
      - {call: read, collections: [auto], ok: {ts: d@3, ready: true}}
      - {call: finish, ts: d@1}
      - {call: open_write, collections: [a], count: 1, error: invalid_argument}

  a_token_names_one_write_for_every_client:
    steps:
      - {call: open_write, collections: [auto], count: 1, token: t 1, ok: {ts: d@1, state: open}}
      - {call: open, client: b}
      - {call: open_write, client: b, collections: [auto], count: 1, token: t 1, ok: {ts: d@1}}
      - {call: finish, client: b, ts: d@1}
      - {call: open_write, collections: [auto], count: 1, token: t 1, ok: {state: finished}}

  a_write_that_was_ended_for_its_writer_is_lost:
    steps:
      - sql: ALTER COLLECTION auto SET (WRITE TIMEOUT '100ms')
      - {call: open_write, collections: [auto], count: 1, ok: {ts: d@1}}
      - {until: SHOW WRITES, rows: []}
      - {call: finish, ts: d@1, error: hold_lost}

  a_lost_reply_opens_no_second_write:
    steps:
      - wire: drop_replies
      - {call: open_write, collections: [auto], count: 1, as: write, pending: true}
      - {until: SHOW WRITES, rows: [{ts: 1}]}
      - wire: cut
      - {answer: write, ok: {ts: d@1}}
      - {until: SHOW WRITES, rows: [{ts: 1}]}

  nor_does_one_whose_session_has_ended:
    steps:
      - wire: drop_replies
      - {call: open_write, collections: [auto], count: 1, as: write, pending: true}
      - {until: SHOW WRITES, rows: [{ts: 1}]}
      - {until: SHOW SESSIONS, where: {lease_ms: 60000}, rows: [{}], keep: session}
      - sql: DROP SESSION $session
      - wire: cut
      - {answer: write, ok: {ts: d@1}}
      - {until: SHOW WRITES, rows: [{ts: 1}]}

  an_abandoned_write_is_finished:
    steps:
      - wire: drop_replies
      - {call: open_write, collections: [auto], count: 1, cancellable: true, as: w, pending: true}
      - {until: SHOW WRITES, rows: [{ts: 1}]}
      - {call: cancel, order: $w}
      - {answer: w, error: cancelled}
      - wire: cut
      - {until: SHOW WRITES, rows: []}

  a_refused_repeat_does_not_deny_that_the_first_try_took_effect:
    steps:
      - sql: CREATE COLLECTION b (TIME DOMAIN d)
      - wire: drop_replies
      - {call: advance, uppers: [{collection: a, ts: d@5}], as: method, pending: true}
      - {call: sql, statement: ADVANCE COLLECTION b TO 5, as: statement, pending: true}
      - {call: read, collections: [a], as_of: d@99, as: read, pending: true}
      - {until: SHOW COLLECTIONS, where: {upper: 5}, rows: [{name: a}, {name: b}]}
      - sql: [DROP COLLECTION a, DROP COLLECTION b]
      - wire: cut
      - {answer: method, error: {code: unavailable, message: {has: may have taken effect}}}
      - {answer: statement, error: {code: unavailable, message: {has: may have taken effect}}}
      - {answer: read, error: unknown_object}
