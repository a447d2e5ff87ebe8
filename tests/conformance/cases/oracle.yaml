# ts, next and finalize, and how concurrent calls merge.
before_each:
  - sql:
      - CREATE TIME DOMAIN d (TYPE COUNTER, MAX JUMP 1000)
      - CREATE TIME DOMAIN e (TYPE COUNTER, MAX JUMP NONE)
      - CREATE TIMELINE slow (TIME DOMAIN d, POLICY fast)
  - {call: open}

cases:
  three_calls:
    steps:
      - {call: ts, timeline: d, ok: d@0}
      - {call: next, timeline: d, count: 10, ok: d@1}
      - {call: finalize, timeline: d, ts: d@20, ok: null}
      - {call: next, timeline: d, count: 1, ok: d@21}
      - {call: ts, timeline: slow, ok: d@0}
      - {call: ts, timeline: slow, after: d@15, ok: d@15}
      - {call: ts, ok: {above: mz_epoch_ms@1700000000000}}
      # Nothing is cached or fetched ahead.
      - sql: SELECT next_ts(100, 'd')
      - {call: ts, timeline: d, ok: d@121}
      - sql: SELECT next_ts(100, 'd')
      - {call: next, timeline: d, count: 1, ok: d@222}
      # All 64 bits arrive.
      - {call: finalize, timeline: e, ts: e@9223372036854775805}
      - {call: next, timeline: e, count: 1, ok: e@9223372036854775806}
      - {call: next, timeline: e, count: 5, error: out_of_range}

  refusals:
    steps:
      - {call: ts, timeline: absent, error: {code: unknown_object, message: {has: absent}}}
      - {call: finalize, timeline: d, ts: e@5, error: domain_mismatch}
      - {call: finalize, timeline: d, ts: d@5000, error: too_far_ahead}
      - {call: next, timeline: d, count: 0, error: invalid_argument}
      - {call: next, timeline: d, count: -3, error: invalid_argument}
      - {call: next, timeline: d, count: 1, ok: d@1}

  concurrent_calls_merge:
    steps:
      - {call: next, timeline: d, count: 1, ok: d@1}
      - wire: down
      - sleep: 0.1
      - {call: next, timeline: d, count: 1, times: 200, as: ones, pending: true}
      - {call: next, timeline: d, count: 3, times: 100, as: threes, pending: true}
      - {call: next, timeline: e, count: 2, times: 100, as: others, pending: true}
      - {call: ts, timeline: d, times: 200, as: reads, pending: true}
      - {call: cluster} # by its answer, the puppet has started the orders before it
      - wire: up
      - {answer: ones, ok: {above: d@1}, keep: firsts_of_one}
      - {answer: threes, ok: {above: d@1}, keep: firsts_of_three}
      - {answer: others, ok: {above: e@0}, keep: firsts_of_two}
      - {answer: reads, ok: {above: d@0}}
      - disjoint: {firsts_of_one: 1, firsts_of_three: 3}
      - disjoint: {firsts_of_two: 2}
      - {requests: next, at_most: 300}
      - {requests: ts, at_most: 150}

  merging_fails_no_call:
    steps:
      - wire: down
      - sleep: 0.1
      - {call: next, timeline: d, count: 600, times: 20, as: large, pending: true}
      - {call: next, timeline: d, count: 1001, as: too_large, pending: true}
      - {call: next, timeline: d, count: 9223372036854775807, as: huge, pending: true}
      - {call: next, timeline: d, count: 0, as: empty, pending: true}
      - {call: next, timeline: d, count: 1, times: 20, as: small, pending: true}
      - sleep: 0.2
      - wire: up
      - {answer: large, keep: large_ones}
      - {answer: too_large, error: too_far_ahead}
      - {answer: huge, error: too_far_ahead}
      - {answer: empty, error: invalid_argument}
      - {answer: small, keep: small_ones}
      - disjoint: {large_ones: 600, small_ones: 1}

  a_call_joins_no_request_that_has_been_sent:
    steps:
      - {call: ts, timeline: d, ok: d@0}
      - wire: drop_replies
      - {call: next, timeline: d, count: 1, as: lost, pending: true}
      - {until: "SELECT ts('d')", rows: [{ts: {above: 0}}]}
      - sql: SELECT finalize(500, 'd')
      - {call: ts, timeline: d, as: later, pending: true}
      - wire: cut
      - {answer: later, ok: {above: d@499}}
      - {answer: lost, ok: {above: d@500}}

  merged_calls_keep_their_own_deadlines:
    steps:
      - {stage: pause, which: 0}
      - {call: ts, timeline: d, as: first, pending: true}
      - {call: ts, timeline: d, times: 5, as: patient, pending: true}
      - call: ts
        timeline: d
        times: 5
        timeout_ms: 200
        error: {one_of: [timeout, unreachable, unavailable]}
      - {stage: start}
      - {answer: first, ok: d@0}
      - {answer: patient, ok: d@0}

  a_read_that_moves_its_transaction_to_another_timeline_is_no_going_back:
    steps:
      - sql:
          - CREATE COLLECTION a (TIME DOMAIN d, UPPER 100, RETAIN HISTORY FOREVER)
          - SELECT finalize(50, 'd')
      - {call: sql, statement: SET timeline = d}
      - {call: sql, statement: BEGIN}
      - {call: ts, ok: d@50}
      - {call: sql, statement: SELECT ts() FROM a ON TIMELINE slow}
      - {call: ts, ok: d@0}
      - {call: sql, statement: COMMIT}
      - {call: sql, statement: START TRANSACTION}
      - {call: ts, ok: d@50}
      - {call: read, collections: [a], timeline: slow, ok: {ts: d@0}}
      - {call: ts, ok: d@0}
