# Reads, frontiers, reclocking and statements.
before_each:
  - sql:
      - CREATE TIME DOMAIN d (TYPE COUNTER)
      - CREATE TIME DOMAIN pg (TYPE PG_LSN)
      - SELECT finalize(25, 'd')
      - CREATE COLLECTION s.a (TIME DOMAIN d, SINCE 10, UPPER 31, RETAIN HISTORY FOREVER)
      - CREATE COLLECTION s.b (TIME DOMAIN d, SINCE 5, UPPER 19, RETAIN HISTORY FOREVER)
      - CREATE CONSTANT COLLECTION one
      - CREATE TIMELINE team (TIME DOMAIN d)
  - {call: open, application: reader}

cases:
  choosing_a_timestamp:
    steps:
      - {call: read, collections: [s.a], ok: {ts: d@25, ready: true}}
      - {call: read, collections: ["s.*"], wait: false, ok: {ts: d@25, ready: false}}
      - {call: read, collections: [s.a], as_of: d@12, ok: {ts: d@12}}
      - {call: read, collections: [s.a], at_least: d@3, ok: {ts: d@10}}
      - {call: read, collections: [s.b], timeline: team, ok: {ts: d@18}}
      - {call: read, collections: [s.b], timeline: team, after: d@22, wait: false, ok: {ts: d@22}}
      - call: read
        collections: [s.a, s.b]
        as_of: d@7
        error: {code: compacted, collection: s.a, earliest: d@10}
      - {call: read, collections: [s.a], as_of: pg@12, error: domain_mismatch}
      - {call: read, collections: [absent], error: unknown_object}

  a_read_that_waits_holds_no_other_call_up:
    steps:
      - {call: read, collections: [s.b], as: waiting, pending: true}
      - {until: SHOW HOLDS, where: {kind: read}, rows: [{ts: 25}]}
      - {call: ts, timeline: d, ok: d@25}
      - unanswered: waiting
      - {call: advance, uppers: [{collection: s.b, ts: d@25}], through: true, ok: []}
      - {answer: waiting, ok: {ts: d@25, ready: true}}

  a_read_ends_at_its_deadline_or_when_cancelled:
    steps:
      - {call: read, collections: [s.b], timeout_ms: 500, error: timeout}
      - {until: SHOW HOLDS, where: {kind: read}, rows: []}
      - {call: read, collections: [s.b], timeout_ms: 600000, cancellable: true, as: r, pending: true}
      - {until: SHOW HOLDS, where: {kind: read}, rows: [{ts: 25}]}
      - {call: cancel, order: $r}
      - {answer: r, error: cancelled}
      - {until: SHOW HOLDS, where: {kind: read}, rows: []}
      - {call: ts, timeline: d, ok: d@25}

  a_deadline_outranks_statement_timeout:
    steps:
      - {call: sql, statement: SET statement_timeout = 50}
      - {call: read, collections: [s.b], timeout_ms: 60000, as: waiting, pending: true}
      - sleep: 0.4
      - sql: ADVANCE COLLECTION s.b THROUGH 25
      - {answer: waiting, ok: {ts: d@25}}

  frontiers:
    steps:
      - call: advance
        uppers: [{collection: s.a, ts: d@20}, {collection: s.b, ts: d@20}]
        ok: [{name: s.a, since: d@10, upper: d@31}]
      - {call: advance, uppers: [{collection: s.a, ts: null}], ok: []}
      - call: frontiers
        collections: [s.a, s.b, one]
        ok:
          - {name: s.a, since: d@10, upper: null, dropped: false}
          - {name: s.b, since: d@5, upper: d@20}
          - {name: one, since: null, upper: null}

  reclocking:
    steps:
      - {call: bind, from: pg@4096, to: d@7, ok: null}
      - {call: reclock, from: pg@4000, domain: d, ok: d@7}
      - {call: reclock, from: pg@5000, domain: d, as: waiting, pending: true}
      - {until: SHOW SESSIONS, where: {application: reader}, rows: [{waiting: 1}]}
      - {call: bind, from: pg@8192, to: d@9}
      - {answer: waiting, ok: d@9}
      - {call: bind, from: pg@8000, to: d@12, error: invalid_argument}

  statements:
    steps:
      - call: sql
        statement: SELECT ts() FROM s.a
        ok: {tag: SELECT 1, columns: [ts, domain, time, ready], rows: [[25, d, "25", true]]}
      - {call: sql, statement: 'CREATE TIMELINE "größe 時"', ok: {tag: CREATE TIMELINE, rows: []}}
      - {call: ts, timeline: größe 時}
      - {call: sql, statement: CREATE TIMELINE team, error: duplicate_object}
      - {call: sql, statement: DROP TIME DOMAIN d, error: in_use}
      - {call: sql, statement: SHOW NONSENSE, error: {code: syntax_error, position: 6}}
      - {call: sql, statement: SET timeline = team}
      - {call: read, collections: [s.b], ok: {ts: d@18}}
      - {call: ts, ok: d@18}

  an_lsn_from_before_a_fork_is_valid_only_through_it:
    steps:
      - sql: CREATE COLLECTION copy (TIME DOMAIN pg, SINCE '0/10', RETAIN HISTORY FOREVER)
      - {call: finalize, timeline: pg, ts: pg@2000}
      - {call: ts, timeline: pg, ok: pg@2000}
      - {call: sql, statement: ALTER TIME DOMAIN pg RESTART AT '0/3E8'}
      - {call: advance, uppers: [{collection: copy, ts: pg@1000}], through: true}
      - {call: advance, uppers: [{collection: copy, ts: pg@1500}], error: domain_mismatch}
      - {call: ts, timeline: pg, ok: [{above: 0}, 1000]}
