# Three nodes on one host. docs/schedulers.md makes their secrets, and says how this is tested.
name: tideline

x-settings: &settings
  TIDELINE_DATA: /var/lib/tideline
  TIDELINE_LISTEN: 0.0.0.0:6880
  TIDELINE_PG: 0.0.0.0:5432
  TIDELINE_HTTP: 0.0.0.0:6890
  TIDELINE_PEERS: tideline-0:6880,tideline-1:6880,tideline-2:6880
  TIDELINE_TLS_CERT: /run/secrets/tls.crt
  TIDELINE_TLS_KEY: /run/secrets/tls.key
  TIDELINE_TLS_CA: /run/secrets/ca.crt
  TIDELINE_ADMIN_PASSWORD_FILE: /run/secrets/admin-password
  # For the health check, and the commands that `docker compose exec` runs.
  TIDELINE_USER: admin

# No node depends on another: none is healthy until all three have met.
x-node: &node
  # Your own build of the Dockerfile.
  image: tideline
  pull_policy: never
  command: [serve]
  restart: unless-stopped
  user: "6880:6880"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  secrets: [tls.crt, tls.key, ca.crt, admin-password]
  # The node answers, and there is a leader.
  healthcheck:
    test: [CMD, tideline, member, list, --password-file=/run/secrets/admin-password, --timeout-s=3]
    interval: 5s
    timeout: 15s
    start_period: 10m

services:
  tideline-0:
    <<: *node
    environment:
      <<: *settings
      TIDELINE_ADVERTISE: tideline-0:6880
      TIDELINE_CONNECT: tideline-0:6880
    volumes: ["data-0:/var/lib/tideline"]
  tideline-1:
    <<: *node
    environment:
      <<: *settings
      TIDELINE_ADVERTISE: tideline-1:6880
      TIDELINE_CONNECT: tideline-1:6880
    volumes: ["data-1:/var/lib/tideline"]
  tideline-2:
    <<: *node
    environment:
      <<: *settings
      TIDELINE_ADVERTISE: tideline-2:6880
      TIDELINE_CONNECT: tideline-2:6880
    volumes: ["data-2:/var/lib/tideline"]

volumes:
  data-0:
  data-1:
  data-2:

secrets:
  tls.crt: {file: secrets/tls.crt}
  tls.key: {file: secrets/tls.key}
  ca.crt: {file: secrets/ca.crt}
  admin-password: {file: secrets/admin-password}
