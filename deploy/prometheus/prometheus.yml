# For compose.yaml. The alerts and the dashboard expect the job's name.
global: {scrape_interval: 15s}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: craps
    static_configs:
      - targets: ["worker-1:8080", "worker-2:8080"]
