apiVersion: 1
providers:
  - {name: craps, type: file, options: {path: /etc/grafana/dashboards}}
