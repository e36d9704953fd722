# Each rule keeps only the labels that name its subject, since others, such as warnings, come and go.
groups:
  - name: models
    rules:
      # The whole interval must lie below the floor, so a small region does not fire by chance.
      - alert: QualityDropped
        expr: max by (region) (scoreline_high{job="quality", metric="roc_auc"}) < 0.8
        for: 5m
        annotations: {summary: "ROC AUC in {{ $labels.region }} is below 0.8."}

      - alert: EstimateDropped
        expr: max by (region) (scoreline_estimate_high{job="estimate", metric="roc_auc"}) < 0.8
        for: 5m
        annotations: {summary: "ROC AUC in {{ $labels.region }} should fall below 0.8 once its labels arrive."}

      - alert: InputDrifted
        expr: max by (region, column) (scoreline_drifted{job="drift"}) == 1
        for: 5m
        annotations: {summary: "{{ $labels.column }} has drifted in {{ $labels.region }}."}

      - alert: CheckNotPassed
        expr: min by (name) (scoreline_passed{job="check"}) == 0
        for: 5m
        annotations: {summary: "The rule {{ $labels.name }} does not pass."}

      # Without figures, the rules above are silent.
      - alert: NoFigures
        expr: up == 0 or scrape_samples_scraped == 0
        for: 5m
        annotations: {summary: "The job {{ $labels.job }} is refused, or its range of times holds no row."}
