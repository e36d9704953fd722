global:
  scrape_interval: 1m
  scrape_timeout: 50s
  evaluation_interval: 1m

rule_files: [alerts.yaml]

scrape_configs:
  # The latest day that has its labels.
  - job_name: quality
    static_configs: &scoreline [{targets: ["scoreline:8000"]}]
    authorization: &key {credentials_file: /run/secrets/scoreline_api_key}
    metrics_path: /v1/evaluate/classification
    params:
      format: [prometheus]
      source: ["warehouse:predictions"]
      truth_source: ["warehouse:labels"]
      "on": [id]
      where.ts.gte: [now-2d]
      where.ts.lt: [now-1d]
      missing: [drop]
      group_by: [region]
      metrics: ["roc_auc,log_loss"]
      interval: ["true"]

  # The last day, which has no labels yet. The week before it calibrates the scores.
  - job_name: estimate
    static_configs: *scoreline
    authorization: *key
    metrics_path: /v1/evaluate/classification
    params:
      format: [prometheus]
      source: ["warehouse:predictions"]
      truth_source: ["warehouse:labels"]
      "on": [id]
      where.ts.gte: [now-1d]
      reference_where.ts.gte: [now-8d]
      reference_where.ts.lt: [now-1d]
      group_by: [region]
      metrics: [roc_auc]
      estimate: ["true"]

  - job_name: drift
    static_configs: *scoreline
    authorization: *key
    metrics_path: /v1/evaluate/drift
    params:
      format: [prometheus]
      source: ["warehouse:predictions"]
      x: ["usage,y_score"]
      where.ts.gte: [now-1d]
      reference_where.ts.gte: [now-14d]
      reference_where.ts.lt: [now-7d]
      group_by: [region]

  - job_name: check
    static_configs: *scoreline
    authorization: *key
    metrics_path: /v1/check/classification
    params:
      format: [prometheus]
      source: ["warehouse:predictions"]
      truth_source: ["warehouse:labels"]
      "on": [id]
      where.ts.gte: [now-8d]
      where.ts.lt: [now-1d]
      missing: [drop]
      rules: ['[{"name": "auc of the week", "metric": "roc_auc", "min": 0.8}]']

  - job_name: scoreline
    static_configs: *scoreline
    authorization: *key
