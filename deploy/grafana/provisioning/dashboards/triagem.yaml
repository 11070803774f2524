apiVersion: 1
providers:
  - name: triagem
    type: file
    options:
      path: /etc/grafana/dashboards
