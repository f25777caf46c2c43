# The alerts and dashboards rely on the jobs' names. The targets are those of docker/compose.yaml;
# elsewhere, list each program's --metrics address.
global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: erode-coordinator
    static_configs:
      - targets: ["coordinator:9400"]

  - job_name: erode-worker
    # The name has an address for each replica.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9401
