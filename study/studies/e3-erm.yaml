format: 1
title: "E3's baseline: plain networks, chosen on 5% of the training rows"
family: erm
data: [spambase, bioresponse, har, electricity, mammography, mnist]
independent: [spambase, bioresponse, har, electricity, mammography, mnist]  # as the paper takes them

grid:
  stratify_test: true
  prior_epochs: 500
  dropout: [0.01, 0.05, 0.1, 0.2]
  prior_lr: [0.001, 0.005, 0.01]
  prior_momentum: [0.95, 0.99]

per_data:
  mnist: {prior_epochs: 100}

scales:
  paper:
    grid: {seed: 10}  # as in E2
  laptop:
    note: 2 of the paper's 24 grid points, with a fifth of its epochs.
    grid: {prior_epochs: 100, dropout: 0.1, prior_lr: 0.01}
    per_data:
      mnist: {prior_epochs: 20}
  smoke:
    data: [spambase]
    grid: {prior_epochs: 2, dropout: 0.1, prior_lr: 0.01}
