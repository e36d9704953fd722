# scoreline check classification examples/predictions.csv request=@examples/gate.yaml
models:
  - {name: new, y_score: y_score}
  - {name: old, y_score: old_score}

rules:
  # Good enough by itself.
  - metric: roc_auc
    model: new
    min: 0.8

  # At most 2% worse than the model that it replaces.
  - metric: log_loss
    model: new
    against: old
    margin: 0.02
    relative: true

  # A region stops the release only on evidence of harm.
  - metric: roc_auc
    model: new
    against: old
    margin: 0.02
    group_by: region
    allow_inconclusive: true
