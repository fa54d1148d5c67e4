# A trial stack: Postgres, the service, a mail catcher, and three zones of collectors on trees that have the incident.
#
#   docker compose up --build --detach
#   docker compose exec service cat /tokens/admin    # sign in with it at http://localhost:8000
#   docker compose run --rm --build tests
#
# The reports that it mails are at http://localhost:8025. See docs/how-to/operations.md.

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s  # Without one, Podman 4 kills at once.

x-fleetdiff: &fleetdiff
  <<: *confined
  # `service` builds it, once for all. No registry has it.
  image: ${COMPOSE_PROJECT_NAME:-fleetdiff}-service
  pull_policy: never
  user: "10001"
  read_only: true
  tmpfs: [/tmp]

x-database: &database
  FLEETDIFF_DATABASE_URL: postgresql://fleetdiff:${POSTGRES_PASSWORD:-fleetdiff}@postgres:5432/fleetdiff

x-zone: &zone
  <<: *fleetdiff
  restart: unless-stopped
  environment:
    FLEETDIFF_SERVER: http://service:8000
    FLEETDIFF_TOKEN_FILE: /tokens/enroll
    AWS_EC2_METADATA_DISABLED: "true"
  networks: [nodes]
  depends_on:
    service: {condition: service_healthy}

services:
  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: fleetdiff
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-fleetdiff}
      POSTGRES_DB: fleetdiff
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that runs during the first start listens on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, fleetdiff]
      interval: 3s
      retries: 40

  mail:
    <<: *confined
    image: axllent/mailpit:v1.27
    user: "65534"
    restart: unless-stopped
    ports: ["127.0.0.1:${MAIL_PORT:-8025}:8025"]
    healthcheck:
      test: [CMD, /mailpit, readyz]
      interval: 3s
      retries: 20

  # Runs to its end before the service starts, and keeps the tokens that it made on an earlier start.
  tokens:
    <<: *fleetdiff
    command:
      - sh
      - -euc
      - |
        test -s /tokens/admin || fleetdiff token create --scope admin --name compose-admin > /tokens/admin
        test -s /tokens/enroll || fleetdiff token create --scope enroll --name compose-nodes > /tokens/enroll
    environment: *database
    volumes: ["tokens:/tokens"]
    depends_on:
      postgres: {condition: service_healthy}

  service:
    <<: *fleetdiff
    build: {context: ., target: service}
    command: [fleetdiff, serve, --host, 0.0.0.0, --port, "8000"]
    restart: unless-stopped
    stop_grace_period: 60s
    environment:
      <<: *database
      FLEETDIFF_CONFIG: /etc/fleetdiff/fleetdiff.toml
      FLEETDIFF_PUBLIC_URL: http://localhost:${WEB_PORT:-8000}
    ports: ["127.0.0.1:${WEB_PORT:-8000}:8000"]
    networks: [default, nodes]
    volumes: ["./deploy/compose:/etc/fleetdiff:ro", "tokens:/tokens:ro"]
    healthcheck:
      # Through a shell, because Podman 4 splits the arguments of a CMD at their spaces.
      test: [CMD-SHELL, "python -c 'import urllib.request; urllib.request.urlopen(\"http://127.0.0.1:8000/readyz\")'"]
      interval: 5s
      retries: 24
    depends_on:
      tokens: {condition: service_completed_successfully}
      mail: {condition: service_healthy}

  zone-a:
    <<: *zone
    command: [python, /opt/zone/zone.py, a, /var/lib/fleetdiff, --label, environment=trial]
    volumes: ["./deploy/compose:/opt/zone:ro", "tokens:/tokens:ro", "zone-a:/var/lib/fleetdiff"]

  zone-b:
    <<: *zone
    command: [python, /opt/zone/zone.py, b, /var/lib/fleetdiff, --label, environment=trial]
    volumes: ["./deploy/compose:/opt/zone:ro", "tokens:/tokens:ro", "zone-b:/var/lib/fleetdiff"]

  zone-c:
    <<: *zone
    command: [python, /opt/zone/zone.py, c, /var/lib/fleetdiff, --label, environment=trial]
    volumes: ["./deploy/compose:/opt/zone:ro", "tokens:/tokens:ro", "zone-c:/var/lib/fleetdiff"]

  # Every test that runs on Postgres. Each makes a database of its own, and leaves the service's alone.
  tests:
    <<: *confined
    profiles: [tests]
    build: {context: ., target: tests}
    user: "10001"
    entrypoint: [pytest, -k, postgres]
    environment:
      FLEETDIFF_TEST_POSTGRES_URL: postgresql://fleetdiff:${POSTGRES_PASSWORD:-fleetdiff}@postgres:5432/fleetdiff
    depends_on:
      postgres: {condition: service_healthy}

networks:
  # The zones reach the service and nothing else.
  nodes: {internal: true}

volumes:
  database:
  tokens:
  zone-a:
  zone-b:
  zone-c:
