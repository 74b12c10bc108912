# To test these rules, run: promtool test rules alerts.test.yml
groups:
  - name: crawlery
    rules:
      - record: crawl:crawlery_requests_ended:sum
        expr: sum without (state) (crawlery_requests{state=~"done|failed|skipped"})

      # A crawl without workers is left out, because CrawlHasNoWorkers covers it.
      - alert: CrawlStalled
        expr: |
          changes(crawl:crawlery_requests_ended:sum[5m]) == 0
          and ignoring (state) crawlery_state{state="running"} == 1
          and crawlery_workers > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.crawl }} is running, but no request is ending. `crawlery status` says why."

      # The counts are gauges, because `crawlery retry` and a new run lower them. So this uses delta(), not increase().
      - alert: CrawlFailingOften
        expr: |
          (delta(crawlery_requests{state="failed"}[10m]) >= 20)
          / ignoring (state) (delta(crawl:crawlery_requests_ended:sum[10m]) > 0)
          > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests of {{ $labels.crawl }} are failing. `crawlery failed` lists them."

      - alert: CrawlUnhealthy
        expr: crawlery_healthy == 0
        labels: {severity: warning}
        annotations:
          summary: "The latest run of {{ $labels.crawl }} looks broken. `crawlery status` with its name says why."

      - alert: CrawlHasNoWorkers
        expr: crawlery_workers == 0 and ignoring (state) crawlery_state{state="running"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.crawl }} is running, but no worker is. Start `crawlery worker`."

      - alert: ResultStoreBehind
        expr: crawlery_outbox_lag_seconds > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Results of {{ $labels.crawl }} are not reaching the result store. `crawlery status` says why."

      # This never fires if Redis has no maxmemory, because the limit is then 0.
      - alert: RedisNearlyFull
        expr: crawlery_redis_used_bytes / (crawlery_redis_limit_bytes > 0) > 0.85
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Redis is {{ $value | humanizePercentage }} full. Raise its maxmemory, or delete a crawl."

      # Without the exporter or Redis there is no data, so none of the alerts above could fire.
      - alert: CrawleryUnwatched
        expr: crawlery_redis_up == 0 or up{job="crawlery"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "`crawlery metrics` is down, or cannot reach Redis."
