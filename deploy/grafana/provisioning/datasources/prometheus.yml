apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      # This must match Prometheus's scrape_interval, because Grafana derives $__rate_interval from it.
      timeInterval: 15s
