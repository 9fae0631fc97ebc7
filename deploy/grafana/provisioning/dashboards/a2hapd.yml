apiVersion: 1

providers:
  - name: a2hapd
    type: file
    options:
      path: /etc/grafana/dashboards
