# Each test has one series that must raise the alert, and similar ones that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: only a running crawl that has workers and ends nothing is stalled
    interval: 1m
    input_series:
      - {series: 'crawlery_requests{crawl="stuck",state="done"}', values: 0+10x5 50x25}
      - {series: 'crawlery_requests{crawl="stuck",state="queued"}', values: 0+1x30}
      - {series: 'crawlery_state{crawl="stuck",state="running"}', values: 1x30}
      - {series: 'crawlery_workers{crawl="stuck"}', values: 2x30}
      - {series: 'crawlery_requests{crawl="slow",state="done"}', values: 0+1x30}
      - {series: 'crawlery_state{crawl="slow",state="running"}', values: 1x30}
      - {series: 'crawlery_workers{crawl="slow"}', values: 2x30}
      - {series: 'crawlery_requests{crawl="over",state="done"}', values: 50x30}
      - {series: 'crawlery_state{crawl="over",state="running"}', values: 0x30}
      - {series: 'crawlery_state{crawl="over",state="finished"}', values: 1x30}
      - {series: 'crawlery_workers{crawl="over"}', values: 2x30}
      - {series: 'crawlery_requests{crawl="idle",state="done"}', values: 50x30}
      - {series: 'crawlery_state{crawl="idle",state="running"}', values: 1x30}
      - {series: 'crawlery_workers{crawl="idle"}', values: 0x30}
    alert_rule_test:
      - {alertname: CrawlStalled, eval_time: 15m}
      - alertname: CrawlStalled
        eval_time: 25m
        exp_alerts:
          - exp_labels: {crawl: stuck, severity: warning}
            exp_annotations:
              summary: "stuck is running, but no request is ending. `crawlery status` says why."

  - name: failures must be many, a large share and recent
    interval: 1m
    input_series:
      - {series: 'crawlery_requests{crawl="blocked",state="done"}', values: 0+30x30}
      - {series: 'crawlery_requests{crawl="blocked",state="failed"}', values: 0+10x30}
      - {series: 'crawlery_requests{crawl="large",state="done"}', values: 0+1000x30}
      - {series: 'crawlery_requests{crawl="large",state="failed"}', values: 0+10x30}
      - {series: 'crawlery_requests{crawl="tiny",state="done"}', values: 0+1x30}
      - {series: 'crawlery_requests{crawl="tiny",state="failed"}', values: 0+1x30}
      - {series: 'crawlery_requests{crawl="retried",state="done"}', values: 0+30x30}
      - {series: 'crawlery_requests{crawl="retried",state="failed"}', values: 900x12 100x17}
    alert_rule_test:
      - {alertname: CrawlFailingOften, eval_time: 4m}
      - alertname: CrawlFailingOften
        eval_time: 20m
        exp_alerts:
          - exp_labels: {crawl: blocked, severity: warning}
            exp_annotations:
              summary: "25% of the requests of blocked are failing. `crawlery failed` lists them."

  - name: a run is unhealthy until it is accepted
    interval: 1m
    input_series:
      - {series: 'crawlery_healthy{crawl="shop"}', values: 0 0 0 1 1}
      - {series: 'crawlery_healthy{crawl="news"}', values: 1x4}
    alert_rule_test:
      - alertname: CrawlUnhealthy
        eval_time: 1m
        exp_alerts:
          - exp_labels: {crawl: shop, severity: warning}
            exp_annotations:
              summary: "The latest run of shop looks broken. `crawlery status` with its name says why."
      - {alertname: CrawlUnhealthy, eval_time: 4m}

  - name: workers are missed only by a running crawl
    interval: 1m
    input_series:
      - {series: 'crawlery_workers{crawl="shop"}', values: 2 0 2 2 0x6}
      - {series: 'crawlery_state{crawl="shop",state="running"}', values: 1x10}
      - {series: 'crawlery_workers{crawl="held"}', values: 2 0 2 2 0x6}
      - {series: 'crawlery_state{crawl="held",state="running"}', values: 0x10}
      - {series: 'crawlery_state{crawl="held",state="stopped"}', values: 1x10}
    alert_rule_test:
      - {alertname: CrawlHasNoWorkers, eval_time: 1m}
      - alertname: CrawlHasNoWorkers
        eval_time: 7m
        exp_alerts:
          - exp_labels: {crawl: shop, severity: critical}
            exp_annotations:
              summary: "shop is running, but no worker is. Start `crawlery worker`."

  - name: the store is behind while the oldest commit keeps waiting
    interval: 1m
    input_series:
      - {series: 'crawlery_outbox_lag_seconds{crawl="shop"}', values: 0+60x6 0x3}
      - {series: 'crawlery_outbox_lag_seconds{crawl="busy"}', values: 5x10}
    alert_rule_test:
      - alertname: ResultStoreBehind
        eval_time: 5m
        exp_alerts:
          - exp_labels: {crawl: shop, severity: critical}
            exp_annotations:
              summary: "Results of shop are not reaching the result store. `crawlery status` says why."
      - {alertname: ResultStoreBehind, eval_time: 8m}

  - name: only a Redis with a limit can be nearly full
    interval: 1m
    input_series:
      - {series: 'crawlery_redis_used_bytes{instance="limited"}', values: 800x4 900x5}
      - {series: 'crawlery_redis_limit_bytes{instance="limited"}', values: 1000x10}
      - {series: 'crawlery_redis_used_bytes{instance="unlimited"}', values: 900x10}
      - {series: 'crawlery_redis_limit_bytes{instance="unlimited"}', values: 0x10}
    alert_rule_test:
      - {alertname: RedisNearlyFull, eval_time: 4m}
      - alertname: RedisNearlyFull
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: limited, severity: warning}
            exp_annotations:
              summary: "Redis is 90% full. Raise its maxmemory, or delete a crawl."

  - name: losing Redis or the exporter is an alert
    interval: 1m
    input_series:
      - {series: 'crawlery_redis_up{job="crawlery"}', values: 1 1 0 0 0 0 1 1 stale}
      - {series: 'up{job="crawlery"}', values: 1x7 0x4}
      - {series: 'up{job="other"}', values: 0x12}
    alert_rule_test:
      - alertname: CrawleryUnwatched
        eval_time: 5m
        exp_alerts: &unwatched
          - exp_labels: {job: crawlery, severity: critical}
            exp_annotations:
              summary: "`crawlery metrics` is down, or cannot reach Redis."
      - {alertname: CrawleryUnwatched, eval_time: 7m}
      - {alertname: CrawleryUnwatched, eval_time: 11m, exp_alerts: *unwatched}
