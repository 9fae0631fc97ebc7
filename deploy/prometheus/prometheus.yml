global:
  # A daemon that ends waits up to 2 s for one more scrape, so at this interval its last totals are kept.
  scrape_interval: 1s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each link: the dashboard and the alerts group by job.
  - job_name: a2hapd
    static_configs:
      - targets:
          - 127.0.0.1:9471 # 'a2hapd loopback', which serves every role, or the operator
          # - 127.0.0.1:9472 # the teleoperator, which is the side that scores reliability
          # - 127.0.0.1:9473 # the relay
