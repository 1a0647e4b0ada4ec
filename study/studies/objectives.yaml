format: 1
title: "Objectives for the posterior, from a data-free and from a learnt prior"
report: objectives
data: [spambase, mnist]
independent: [spambase, bioresponse, har, electricity, mammography, mnist]  # as the paper takes them

grid:
  objective: [quad, classic, lambda, kl, bbb]
  lr: [0.001, 0.005, 0.01]
  prior_validation: true
cases:
  - {prior_fraction: 0, prior_scale: [0.03, 0.05, 0.1]}
  - {prior_fraction: 0.5, prior_scale: [0.01, 0.03], prior_lr: 0.01, prior_momentum: 0.99}
per_data:
  mnist: {train_fraction: 0.1}

scales:
  laptop:
    note: Spambase alone.
    data: [spambase]
  smoke:
    note: A check that everything runs.
    data: [digits]
    grid: {prior_epochs: 2, epochs: 1, draws: 1000, test_passes: 1, lr: 0.005}
