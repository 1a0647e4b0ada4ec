format: 1
title: Certificates from a prior that saw no rows
report: best
data: [mnist]
independent: [mnist]

grid:
  features: [scattering, upright-scattering]
  architecture: linear
  prior_fraction: 0
  prior_scale: 1  # its mean is 0, so every scale gives the same certificate
  directions: 1200
  objective: kl
  optimizer: adam
  lr: 0.1
  momentum: 0.9
  batch_size: 2000
  epochs: 15
  draws: 12000000

scales:
  laptop:
    note: A sixth of the rows, and 300 directions for 1,200.
    grid: {train_fraction: 0.1667, directions: 300, batch_size: 500, draws: 1000000}
  smoke:
    note: A check that everything runs.
    data: [digits]
    grid: {directions: 30, batch_size: 100, epochs: 4, draws: 10000, test_passes: 1}
