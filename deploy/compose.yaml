# The whole flow on one machine: docker compose -f deploy/compose.yaml up --build
name: triagem

x-triagem: &triagem
  image: triagem
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TRIAGEM_BROKERS: kafka:19092

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 0
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 0@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_NUM_PARTITIONS: 6
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  input-topic:
    image: apache/kafka:4.4.0
    entrypoint: [/opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092"]
    command: [--create, --if-not-exists, --topic, documents.raw]
    depends_on:
      kafka: {condition: service_healthy}

  # What a real topic already holds.
  earlier-posts:
    <<: *triagem
    # The other services use the image that this one builds.
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [send, /data/pt.jsonl, /data/en.jsonl]
    volumes: ["../triagem/demo/sample:/data:ro"]
    depends_on:
      input-topic: {condition: service_completed_successfully}

  trainer:
    <<: *triagem
    command: [train, /data/few.jsonl, --task, topic, --unlabelled-topic, documents.raw]
    volumes: ["bundles:/bundles", "../triagem/demo/sample:/data:ro"]
    depends_on:
      earlier-posts: {condition: service_completed_successfully}

  worker:
    <<: *triagem
    command: [run, --create-topics]
    volumes: ["bundles:/bundles:ro"]
    depends_on:
      kafka: {condition: service_healthy}
      trainer: {condition: service_completed_successfully}
    deploy: {replicas: 2}
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz', timeout=3)"]
      interval: 5s
      start_period: 60s

  # Something to look at.
  feeder:
    <<: *triagem
    command: [send, /data/unseen.jsonl]
    volumes: ["../triagem/demo/sample:/data:ro"]
    depends_on:
      worker: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    # Anyone who reaches it may look, and nobody may log in.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/triagem.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  bundles:
