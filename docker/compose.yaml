name: tallyboard

x-site: &site
  image: tallyboard
  pull_policy: never
  build: {context: .., dockerfile: docker/Dockerfile}
  env_file: .env
  environment:
    TALLYBOARD_SITE_URL: https://${DOMAIN:?Set DOMAIN in docker/.env}
    TALLYBOARD_SECRET_KEY: ${TALLYBOARD_SECRET_KEY:?Set TALLYBOARD_SECRET_KEY in docker/.env}
    DATABASE_URL: postgres://tallyboard:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in docker/.env}@postgres/tallyboard
    REDIS_URL: redis://redis
  volumes: [files:/data] # holds no uploads once TALLYBOARD_S3_BUCKET is set
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped
  logging: &logging
    driver: local # rotates by itself
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}
  healthcheck: &ready
    test: [CMD, tallyboard, ready, --queue, live]
    interval: 60s
    timeout: 30s

services:
  migrate:
    <<: *site
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck: {disable: true}

  web:
    <<: *site
    command: [web, --host, 0.0.0.0]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *site
    command: [worker, --queue, live, --queue, bulk]

  # Runs organizers' own scorers. Their sandbox needs a user namespace and a fresh /proc, which Docker's defaults refuse.
  custom-worker:
    <<: *site
    command: [worker, --queue, custom]
    security_opt: [no-new-privileges:true, seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    mem_limit: 6g
    pids_limit: 1024
    healthcheck:
      <<: *ready
      test: [CMD, tallyboard, ready, --queue, custom]

  sweep:
    <<: *site
    command: [sweep]

  postgres:
    image: postgres:17-bookworm
    command: [postgres, -c, max_connections=200] # a web service keeps up to 32 open
    environment:
      POSTGRES_USER: tallyboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    restart: unless-stopped
    logging: *logging
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tallyboard]
      interval: 5s
      start_period: 5m # creating or recovering the database may be slow, and `up` gives up on an unhealthy one

  # It keeps nothing that cannot be lost, so it has no volume.
  redis:
    image: redis:7.4-bookworm
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped
    logging: *logging
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  proxy:
    image: caddy:2.11
    environment:
      DOMAIN: ${DOMAIN}
    ports: ["80:80", "443:443"]
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]
    restart: unless-stopped
    logging: *logging
    depends_on: [web]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "443"]
      interval: 10s

volumes:
  files:
  database:
  certificates:
