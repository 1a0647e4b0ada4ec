format: 1
title: "E2: validation of prior and posterior"
report: paper.table2
data: [spambase, bioresponse, har, electricity, mammography, mnist]
independent: [spambase, bioresponse, har, electricity, mammography, mnist]  # as the paper takes them

grid:
  stratify_test: true
  prior_fraction: 0.5
  prior_epochs: 500
  epochs: 100
  dropout: [0.01, 0.05, 0.1, 0.2]
  prior_lr: [0.001, 0.005, 0.01]
  prior_momentum: [0.95, 0.99]
  prior_scale: [0.1, 0.05, 0.04, 0.03, 0.02, 0.01]
  lr: [0.001, 0.005, 0.01]
  momentum: [0.95, 0.99]

per_data:
  mnist: {prior_epochs: 100}

cases:
  - {prior_validation: false, posterior_validation: false}
  - {prior_validation: true, posterior_validation: true}

note: The paper's grid and epochs.

scales:
  paper:
    grid: {seed: 10}  # a split with which no setting of these studies was chosen
  laptop:
    note: 8 of the paper's 864 grid points, with a fifth of its epochs.
    grid:
      prior_epochs: 100
      epochs: 20
      test_passes: 2
      dropout: [0.05, 0.2]
      prior_lr: 0.01
      prior_momentum: [0.95, 0.99]
      prior_scale: [0.03, 0.01]
      lr: 0.001
      momentum: 0.95
    per_data:
      mnist: {prior_epochs: 20}
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [spambase]
    grid:
      prior_epochs: 2
      epochs: 1
      draws: 1000
      test_passes: 1
      dropout: 0.1
      prior_lr: [0.005, 0.01]
      prior_momentum: 0.95
      prior_scale: 0.01
      lr: 0.001
      momentum: 0.95
