global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One `crawlery metrics` for each project is enough, since it reads the whole cluster from Redis.
  - job_name: crawlery
    static_configs:
      - targets: ["metrics:9555"]
