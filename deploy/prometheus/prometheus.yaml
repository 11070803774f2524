global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: triagem
    # Compose answers a service's name with every replica's address.
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464, refresh_interval: 15s}
