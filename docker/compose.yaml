# erode on one machine. Run docker/init first; see docs/deployment.md.
name: erode

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # The files of the secrets can be read through this group.
  group_add: ["${ERODE_SECRETS_GROUP:?run docker/init first}"]

x-worker: &worker
  <<: *service
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 30s
  depends_on: [coordinator]
  environment:
    ERODE_SERVER: coordinator:7443
    ERODE_TOKEN_FILE: /run/secrets/worker.token
    ERODE_CA_FILE: /run/secrets/ca.pem
  secrets: [worker.token, ca.pem]
  volumes:
    - cache:/var/cache/erode
    - ${ERODE_DATA:-./data}:/data:ro
  networks:
    default:
      aliases: [worker]

services:
  postgres:
    <<: *service
    image: postgres:18
    user: postgres
    shm_size: 1gb
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres.password
    secrets: [postgres.password, erode.password, reader.password]
    volumes:
      - postgres:/var/lib/postgresql
      - ../deploy/postgres:/erode:ro
      - ./setup-database:/docker-entrypoint-initdb.d/erode.sh:ro
    networks: [database]
    healthcheck:
      # Over TCP, on which it does not listen until it is set up.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 5s

  coordinator:
    <<: *service
    image: erode
    pull_policy: never
    build: {context: .., dockerfile: docker/Dockerfile}
    read_only: true
    tmpfs: [/tmp]
    depends_on:
      postgres: {condition: service_healthy}
    environment: {PGHOST: postgres, PGUSER: erode, PGDATABASE: erode}
    command:
      - sh
      - -c
      - >-
        PGPASSWORD=$$(cat /run/secrets/erode.password) exec erode-server --listen=0.0.0.0:7443
        --listen=unix:/tmp/api.sock --credentials=/run/secrets --metrics=0.0.0.0:9400
    secrets: [erode.password, server.pem, server.key, first-tokens]
    ports: ["7443:7443"]
    networks: [default, database]
    healthcheck:
      test: [CMD, erode, "--server=unix:/tmp/api.sock", list, --limit=1]

  worker:
    <<: *worker
    image: erode
    command: [erode-worker, --metrics=0.0.0.0:9401]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: erode:cuda
    build: {context: .., dockerfile: docker/Dockerfile, args: {CUDA: "1"}}
    command: [erode-worker, --device=cuda, --metrics=0.0.0.0:9401]
    gpus: all

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    volumes:
      - ../deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    # Grafana's own start-up script reads files only for the variables that begin with GF_.
    entrypoint: [sh, -c, 'ERODE_READER_PASSWORD=$$(cat /run/secrets/reader.password) exec /run.sh']
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana.password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      ERODE_PROMETHEUS_URL: http://prometheus:9090
      ERODE_POSTGRES_ADDRESS: postgres:5432
      ERODE_POSTGRES_SSLMODE: disable
    secrets: [grafana.password, reader.password]
    volumes:
      - ../deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../deploy/grafana/dashboards:/etc/grafana/erode:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    networks: [default, database]

# Workers have no route to the database.
networks:
  database: {internal: true}

volumes: {cache: {}, grafana: {}, postgres: {}, prometheus: {}}

secrets:
  ca.pem: {file: secrets/ca.pem}
  worker.token: {file: secrets/worker.token}
  server.pem: {file: secrets/coordinator/server.pem}
  server.key: {file: secrets/coordinator/server.key}
  first-tokens: {file: secrets/coordinator/first-tokens}
  postgres.password: {file: secrets/postgres.password}
  erode.password: {file: secrets/erode.password}
  reader.password: {file: secrets/reader.password}
  grafana.password: {file: secrets/grafana.password}
