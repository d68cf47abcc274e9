# Messages in production, on one host. Copy deploy/example.env to .env first.
# docs/how-to/operators/deploy.md has the steps.
name: messages

# Every service is given all of .env, and then these are blanked, so that it holds one database role's password only.
x-withheld: &withheld
  POSTGRES_PASSWORD: ""
  OWNER_PASSWORD: ""
  RUNTIME_PASSWORD: ""
  MAINTENANCE_PASSWORD: ""
  RABBITMQ_PASSWORD: ""
  DATABASE_URL: ""
  MIGRATION_DATABASE_URL: ""
  MAINTENANCE_DATABASE_URL: ""
  CELERY_BROKER_URL: ""

x-messages: &messages
  # The migrate service builds this image for all of them, so that none is left behind by an upgrade.
  image: ${COMPOSE_PROJECT_NAME}-app
  pull_policy: never
  env_file: [{path: .env, required: false}]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-runtime: &runtime
  <<: *messages
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    migrate: {condition: service_completed_successfully}
    rabbitmq: {condition: service_started}
  environment:
    <<: *withheld
    DATABASE_URL: ${DATABASE_URL:-postgresql://messages_runtime:${RUNTIME_PASSWORD:?see deploy/example.env}@postgres:5432/messages}
    CELERY_BROKER_URL: ${CELERY_BROKER_URL:-amqp://messages:${RABBITMQ_PASSWORD:?see deploy/example.env}@rabbitmq:5672//}
    EMAIL_URL: ${EMAIL_URL:?see deploy/example.env}
    MESSAGES_BASE_URL: ${MESSAGES_BASE_URL:?see deploy/example.env}
    MESSAGES_SECRET_KEY: ${MESSAGES_SECRET_KEY:?see deploy/example.env}
    MESSAGES_SIGNING_KEYS: ${MESSAGES_SIGNING_KEYS:?see deploy/example.env}
    MESSAGES_METRICS_TOKEN: ${MESSAGES_METRICS_TOKEN:-}
    MESSAGES_MAIL_CONNECTIONS: ${MESSAGES_MAIL_CONNECTIONS:-}
    MESSAGES_LOG_LEVEL: ${MESSAGES_LOG_LEVEL:-}
    # Docker's default networks, from which a proxy on this host appears to call.
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-172.16.0.0/12,192.168.0.0/16}

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    stop_grace_period: 1m
    shm_size: 256mb
    command:
      - postgres
      - --max_connections=200
      - --shared_buffers=256MB
      - --work_mem=16MB
      - --max_wal_size=4GB
      - --random_page_cost=1.1
      # A failed statement's text, detail and even its message can quote a row.
      - --log_min_messages=log
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see deploy/example.env}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?see deploy/example.env}
      RUNTIME_PASSWORD: ${RUNTIME_PASSWORD:?see deploy/example.env}
      MAINTENANCE_PASSWORD: ${MAINTENANCE_PASSWORD:?see deploy/example.env}
    volumes:
      - postgres:/var/lib/postgresql
      - ./deploy/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    healthcheck:
      # Over TCP, which the server opens only once roles.sql has run.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      start_period: 5m

  rabbitmq:
    image: rabbitmq:4.2
    hostname: rabbitmq # It keeps its data under its host name.
    restart: unless-stopped
    environment:
      RABBITMQ_DEFAULT_USER: messages
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?see deploy/example.env}
    ports: ["127.0.0.1:5672:5672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]

  migrate:
    <<: *messages
    build: .
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      <<: *withheld
      MIGRATION_DATABASE_URL: ${MIGRATION_DATABASE_URL:-postgresql://messages_owner:${OWNER_PASSWORD:?see deploy/example.env}@postgres:5432/messages}

  web:
    <<: *runtime
    command: [serve, --host=0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        # Never through an HTTP_PROXY from .env.
        - from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/readyz')
      interval: 10s
      timeout: 5s
      start_period: 1m

  worker:
    <<: *runtime
    command: [worker, "--queues=delivery,discovery,upkeep,digests"]

  # A stuck mail server or subscriber never shares a process with the inboxes.
  network-worker:
    <<: *runtime
    command: [worker, "--queues=mail,outbox,directories"]

  beat:
    <<: *runtime
    command: [beat]

  consumer:
    <<: *runtime
    command: [consume]

  # Add --prune to apply each tenant's retention daily.
  maintainer:
    <<: *messages
    command: [maintain]
    restart: unless-stopped
    depends_on:
      migrate: {condition: service_completed_successfully}
    environment: &maintenance-environment
      <<: *withheld
      MAINTENANCE_DATABASE_URL: ${MAINTENANCE_DATABASE_URL:-postgresql://messages_maintenance:${MAINTENANCE_PASSWORD:?see deploy/example.env}@postgres:5432/messages}

  # On request only: docker compose run --rm maintenance prune
  maintenance:
    <<: *messages
    profiles: [chores]
    command: [prune]
    depends_on:
      postgres: {condition: service_healthy}
    environment: *maintenance-environment

volumes:
  postgres:
  rabbitmq:
