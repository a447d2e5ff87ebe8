# Options, variables, TLS and logging in.
cases:
  malformed_settings:
    steps:
      - {call: open, client: a, addresses: "127.0.0.1:99999", error: invalid_argument}
      - {call: open, client: b, environment: {TIDELINE_CONNECT: "[::1"}, error: invalid_argument}
      - {call: open, client: c, environment: {TIDELINE_CLUSTER: prod}, error: invalid_argument}
      - {call: open, client: d, lease_ms: 5, error: invalid_argument}
      - {call: open, client: e, tls_ca: /nonexistent/ca.pem, error: invalid_argument}

  an_option_outranks_a_variable_and_an_empty_one_is_unset:
    steps:
      - call: open
        addresses: " $dead , $addresses"
        application: named
        lease_ms: 12345
        environment: {TIDELINE_CONNECT: $dead, TIDELINE_CLUSTER: "", TIDELINE_TLS_CA: ""}
      - {until: SHOW SESSIONS, where: {application: named}, rows: [{lease_ms: 12345}]}

  tls_and_login:
    stage: {secure: true}
    steps:
      - sql: CREATE ROLE dev PASSWORD 'dev password'
      - {call: open, tls_ca: $ca, user: admin, password: $password}
      - {call: next, count: 1}
      - wire: cut
      - {call: next, count: 1}
      - call: open
        client: dev
        environment: {TIDELINE_TLS_CA: $ca, TIDELINE_USER: dev, TIDELINE_PASSWORD: dev password}
      - {call: ts, client: dev}
      - {call: next, client: dev, count: 1, error: permission_denied}
      - {call: open, client: b, tls_ca: $ca, user: dev, password: wrong, error: permission_denied}
      - {call: open, client: c, tls_ca: $ca, error: permission_denied}

  a_node_that_is_not_trusted_gets_no_password:
    stage: {secure: true}
    steps:
      - call: open
        tls_ca: $other_ca
        user: admin
        password: $password
        timeout_ms: 2000
        error: {code: {one_of: [unreachable, permission_denied]}, message: {has: certificate}}

  a_port_of_another_protocol_is_named_at_once:
    stage: {ports: [pg, http]}
    steps:
      - call: open
        addresses: $pg
        timeout_ms: 600000
        error: {code: unreachable, message: {has: seems to be a PostgreSQL port}}
      - call: open
        client: b
        addresses: $http
        timeout_ms: 600000
        error: {code: unreachable, message: {has: seems to be an HTTP port}}
      - {call: open, client: c, addresses: "$pg,$http,$addresses"}
