format: 1
title: "E1: the role of the prior"
family: pnn
data: [mnist]
independent: [spambase, bioresponse, har, electricity, mammography, mnist]  # as the paper takes them

grid:
  stratify_test: true
  prior_fraction: 0.5
  prior_epochs: 100
  epochs: 100
  dropout: [0.01, 0.05, 0.1, 0.2]
  prior_lr: [0.001, 0.005, 0.01]
  prior_momentum: [0.95, 0.99]
  prior_scale: [0.1, 0.05, 0.04, 0.03, 0.02, 0.01]
  lr: [0.001, 0.005, 0.01]
  momentum: [0.95, 0.99]

per_data:
  mnist: {train_fraction: 0.1}

note: The paper's grid and epochs, with the FCN. The paper's own figure probably used CNN4.

scales:
  laptop:
    note: 144 of the paper's 864 runs, with 30 posterior epochs for its 100.
    grid:
      epochs: 30
      dropout: [0.01, 0.2]
      prior_scale: [0.1, 0.03, 0.01]
      lr: [0.001, 0.01]
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    grid:
      prior_epochs: 3
      epochs: 2
      dropout: 0.1
      prior_lr: [0.005, 0.01]
      prior_momentum: 0.95
      prior_scale: [0.03, 0.01]
      lr: [0.001, 0.01]
      momentum: 0.95
      draws: 1000
      test_passes: 1
    per_data:
      mnist: {train_fraction: 0.02}
