# The whole pipeline on one machine, to try it out and to develop against. The servers have no passwords and
# no replicas; docs/deploying.md covers production.
#
#   docker compose up --detach --wait
#   docker compose exec -T nazar viewctl send - < examples/views.jsonl
#   docker compose exec nazar viewctl status
name: view-counter

x-program: &program
  build: { context: ., dockerfile: deploy/Dockerfile }
  environment:
    VIEWS_KAFKA__BROKERS: kafka:19092
    VIEWS_REDIS__URL: redis://redis:6379
    VIEWS_CASSANDRA__NODES: cassandra:9042
    VIEWS_NAZAR__LISTEN: 0.0.0.0:9101
    VIEWS_NAZAR__RULES: /etc/views/rules.toml
    VIEWS_ABACUS__LISTEN: 0.0.0.0:9102
  # The folder and not the file: an editor replaces the file, and a mounted file would stay the old one.
  volumes: ["./deploy/compose:/etc/views:ro"]
  read_only: true
  cap_drop: [ALL]

x-service: &service
  <<: *program
  depends_on:
    init: { condition: service_completed_successfully }
  restart: unless-stopped
  stop_grace_period: 30s

x-patience: &patience { interval: 5s, timeout: 10s, retries: 5, start_period: 3m }

# The image has no HTTP client, so bash asks. Its argument is the port.
x-ready: &ready >-
  exec 3<>/dev/tcp/127.0.0.1/$$0 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && head -n 1 <&3 | grep -q ' 200 '

services:
  init:
    <<: *program
    command: [viewctl, init]
    depends_on:
      kafka: { condition: service_healthy }
      redis: { condition: service_healthy }
      cassandra: { condition: service_healthy }

  nazar:
    <<: *service
    command: [nazar]
    ports: ["127.0.0.1:9101:9101"]
    healthcheck: { <<: *patience, test: [CMD, bash, -c, *ready, "9101"] }

  abacus:
    <<: *service
    command: [abacus]
    ports: ["127.0.0.1:9102:9102"]
    healthcheck: { <<: *patience, test: [CMD, bash, -c, *ready, "9102"] }

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # A client goes on to the address that its listener advertises, so the host and the containers need one each.
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *patience
      interval: 15s
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
    restart: unless-stopped

  redis:
    image: redis:8
    command: [redis-server, --maxmemory, 1gb, --maxmemory-policy, volatile-lru, --lazyfree-lazy-expire, "yes",
              --lazyfree-lazy-eviction, "yes"]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck: { <<: *patience, test: [CMD-SHELL, redis-cli ping | grep -q PONG] }
    restart: unless-stopped

  cassandra:
    image: cassandra:5.0
    environment:
      MAX_HEAP_SIZE: 1G
      HEAP_NEWSIZE: 256M
    ports: ["127.0.0.1:9042:9042"]
    volumes: ["cassandra:/var/lib/cassandra"]
    healthcheck: { <<: *patience, test: [CMD, cqlsh, -e, SELECT release_version FROM system.local] }
    restart: unless-stopped
    stop_grace_period: 1m

volumes:
  kafka:
  redis:
  cassandra:
