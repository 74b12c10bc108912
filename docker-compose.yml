# A cluster on one machine; see docs/production.md.
#
#   docker compose up -d --scale worker=4
#   docker compose --profile browser up -d
#   docker compose --profile monitoring up -d
#
# Redis and PostgreSQL are on an internal network and publish no port. Before you expose either, set
# REDIS_PASSWORD and POSTGRES_PASSWORD in .env. The other services publish their ports on loopback only.

x-crawlery: &crawlery
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, servers]
  environment: &servers
    CRAWLERY_REDIS_URL: redis://:${REDIS_PASSWORD:-internal}@redis:6379/0
    CRAWLERY_STORE_URL: postgresql://crawlery:${POSTGRES_PASSWORD:-internal}@postgres:5432/crawlery
  depends_on:
    redis: {condition: service_healthy}
    postgres: {condition: service_healthy}

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 30s

services:
  redis:
    image: redis:7.2-bookworm
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:-internal}
      - --appendonly
      - "yes"
      - --maxmemory
      - ${REDIS_MAXMEMORY:-1gb}
      # This compresses the queues, except their ends.
      - --list-compress-depth
      - "1"
      # With this policy a full Redis pauses the crawl. Any other policy would evict keys and lose pages.
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-internal}
    networks: [servers]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *checks
      # Check the reply, because redis-cli exits with 0 even on an error such as LOADING.
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: crawlery
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-internal}
      POSTGRES_DB: crawlery
    networks: [servers]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      # Connect over TCP, because the image first runs a temporary server that listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, crawlery]

  worker:
    <<: *crawlery
    command: [crawlery, worker, --workers, "1", --browsers, "0", --log-json]
    deploy:
      replicas: 2
    volumes: ["${SPIDERS:-./examples}:/spiders:ro"]
    # This is longer than --timeout plus --parse-timeout, so that every page in progress can finish.
    stop_grace_period: 75s
    healthcheck:
      <<: *checks
      interval: 30s
      # This checks only that Redis is reachable. `crawlery worker` itself replaces a process that dies or hangs.
      test: [CMD, crawlery, status]

  browser:
    <<: *crawlery
    profiles: [browser]
    build: {context: ., target: browser}
    command: [crawlery, worker, --workers, "1", --browsers, "1", --log-json]
    volumes: ["${SPIDERS:-./examples}:/spiders:ro"]
    # A rendered page may also use --action-timeout.
    stop_grace_period: 150s
    healthcheck:
      <<: *checks
      interval: 30s
      test: [CMD, crawlery, status]

  server:
    <<: *crawlery
    build: {context: ., target: browser}
    # It renders single pages itself, and is the browser worker for its crawls.
    command:
      - crawlery
      - serve
      - --address=0.0.0.0
      - --port=3002
      - --allow-host=${SERVER_HOST:-server}
      - --workers=0
      - --spiders=.
      - --log-json
    environment:
      <<: *servers
      # If this is empty, a key is made and kept in the volume. `docker compose logs server` shows it.
      CRAWLERY_API_KEY: ${CRAWLERY_API_KEY:-}
    ports: ["127.0.0.1:3002:3002"]
    volumes: ["${SPIDERS:-./examples}:/spiders:ro", "server:/home/crawlery"]
    stop_grace_period: 150s
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3002/health')"]

  flower:
    <<: *crawlery
    command: [crawlery, flower, --address, 0.0.0.0, --port, "5555"]
    environment:
      <<: *servers
      # If this is empty, a new password is made at each start. `docker compose logs flower` shows it.
      FLOWER_BASIC_AUTH: ${FLOWER_BASIC_AUTH:-}
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

  metrics:
    <<: *crawlery
    profiles: [monitoring]
    command: [crawlery, metrics, --address, 0.0.0.0, --port, "9555"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9555/metrics')"]

  prometheus:
    image: prom/prometheus:v2.53.5
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:11.6.0
    profiles: [monitoring]
    restart: unless-stopped
    environment:
      # No account is created, so there is no default admin password. Visitors get read-only access.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/crawlery.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

networks:
  default: {}
  servers: {internal: true}

volumes:
  redis: {}
  postgres: {}
  prometheus: {}
  server: {}
