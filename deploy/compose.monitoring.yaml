# A live dashboard on made-up predictions, at http://127.0.0.1:3000. docs/recipes/dashboard.md has the command that starts it.
name: scoreline

services:
  scoreline:
    extends: {file: ../compose.yaml, service: scoreline}
    environment:
      - SCORELINE_API_KEYS=${SCORELINE_API_KEY:?a key for Prometheus to send}
      - 'SCORELINE_DATABASES={"warehouse": "postgresql://reader:${READER_PASSWORD:?letters and digits}@postgres/postgres"}'
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment:
      - POSTGRES_PASSWORD=${POSTGRES_PASSWORD:?a password for the owner of the database}
      - READER_PASSWORD
    volumes: ["./monitoring/predictions.sql:/docker-entrypoint-initdb.d/predictions.sql:ro"]
    healthcheck:
      # It listens on the network only once the tables are filled.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 60
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    secrets: [scoreline_api_key]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      - GF_SECURITY_ADMIN_PASSWORD=${GRAFANA_PASSWORD:?a password for the user admin}
      - GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH=/etc/grafana/provisioning/dashboards/quality.json
      - GF_ANALYTICS_REPORTING_ENABLED=false
    volumes:
      - ./monitoring/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./monitoring/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
    restart: unless-stopped

secrets:
  scoreline_api_key: {environment: SCORELINE_API_KEY}
