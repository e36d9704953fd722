apiVersion: 1
providers:
  - name: scoreline
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
