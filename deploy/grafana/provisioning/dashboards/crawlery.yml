apiVersion: 1
providers:
  - name: crawlery
    type: file
    options:
      path: /etc/grafana/dashboards
