# Two replicas behind nginx: docker compose -f deploy/compose.replicas.yaml up
name: scoreline

services:
  replica-1:
    extends: {file: ../compose.yaml, service: scoreline}
    ports: !reset []

  replica-2:
    extends: {file: ../compose.yaml, service: scoreline}
    ports: !reset []

  nginx:
    image: nginx:1.28-alpine
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    user: "101:101"
    ports:
      - ${SCORELINE_PUBLISH:-127.0.0.1:8000}:8080
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      # Bodies wait here, on disk, so that they can be sent again to the other replica.
      - /tmp
    depends_on:
      replica-1: {condition: service_healthy, restart: true}
      replica-2: {condition: service_healthy, restart: true}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s
      timeout: 5s
    mem_limit: 512m
    ulimits:
      nofile: 65536
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 335s
    logging:
      driver: local
