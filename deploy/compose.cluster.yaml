# The service with a Dask scheduler and workers:
#   SCORELINE_API_KEYS=... SCORELINE_DATA=/path/to/files docker compose -f deploy/compose.cluster.yaml up
name: scoreline

x-data: &data
  type: bind
  source: ${SCORELINE_DATA:?the folder that holds the Parquet files}
  target: /data
  read_only: true

services:
  scoreline:
    extends: {file: ../compose.yaml, service: scoreline}
    environment:
      - SCORELINE_API_KEYS=${SCORELINE_API_KEYS:?a server with a data root needs keys}
      - SCORELINE_DATA_ROOT=/data
      - SCORELINE_SCHEDULER=tcp://scheduler:8786
    volumes: [*data]
    networks: [default, cluster]
    depends_on:
      scheduler: {condition: service_healthy}

  scheduler:
    extends: {file: ../compose.yaml, service: scoreline}
    command: [dask, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    ports: !reset []
    environment: !reset []
    networks: [cluster]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
    stop_grace_period: 10s

  worker:
    extends: {file: ../compose.yaml, service: scoreline}
    # Without --memory-limit, a worker takes only the share of its container that its threads are of the host's cores.
    command: >-
      dask worker tcp://scheduler:8786 --nthreads 2 --memory-limit 0.9
      --no-dashboard --dashboard-address 127.0.0.1:8787
    ports: !reset []
    environment: !reset []
    volumes: [*data]
    networks: [cluster]
    depends_on:
      scheduler: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
    stop_grace_period: 10s
    deploy:
      replicas: ${SCORELINE_CLUSTER_WORKERS:-2}

networks:
  # Dask runs any code that reaches it, so nothing but the service may.
  cluster:
    internal: true
