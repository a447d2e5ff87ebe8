before_each:
  - sql:
      - CREATE TIME DOMAIN d (TYPE COUNTER)
      - CREATE COLLECTION a (TIME DOMAIN d, UPPER 1, RETAIN HISTORY FOREVER)
      - CREATE COLLECTION b (TIME DOMAIN d, UPPER 2, RETAIN HISTORY FOREVER)
  - {call: open}

cases:
  a_watch_reports_each_move:
    steps:
      - {call: watch, collections: [absent], error: unknown_object}
      - {call: watch, collections: [a, b], as: w, pending: true}
      - {update: w, has: {name: a, since: d@0, upper: d@1, dropped: false}}
      - sql: ADVANCE COLLECTION b TO 7
      - {update: w, has: {name: b, upper: d@7}}
      - sql: CLOSE COLLECTION a
      - {update: w, has: {name: a, upper: null}}
      - sql: DROP COLLECTION b CASCADE
      - {update: w, has: {name: b, dropped: true}}
      - {call: cancel, order: $w}
      - {answer: w, error: cancelled}

  watches_do_not_disturb_each_other:
    steps:
      - {call: watch, collections: [a], as: first, pending: true}
      - {update: first, has: {name: a, upper: d@1}}
      - {call: watch, collections: [a], as: second, pending: true}
      - {update: second, has: {name: a, upper: d@1}}
      - {call: watch, collections: [b], as: other, pending: true}
      - {update: other, has: {name: b, upper: d@2}}
      - {call: cancel, order: $first}
      - {answer: first, error: cancelled}
      - sql: ADVANCE COLLECTION a TO 7
      - {update: second, has: {name: a, upper: d@7}}
      - {call: ts}
      - unanswered: other

  a_watch_outlives_its_deadline_and_its_connection:
    steps:
      - {call: watch, collections: [a], progress_ms: 50, timeout_ms: 2000, as: w, pending: true}
      - {update: w, has: {name: a, upper: d@1}}
      - heartbeat: w
      - wire: down
      - sql: ADVANCE COLLECTION a TO 7
      - sleep: 2.1
      - wire: up
      - {update: w, has: {name: a, upper: d@7}}
      - heartbeat: w
      - {call: close}
      - {answer: w, error: closed}
