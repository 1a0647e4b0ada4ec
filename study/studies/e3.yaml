format: 1
title: "E3: the share of the data that learns the prior"
report: paper.table3
data: [spambase, bioresponse, har, electricity, mammography, mnist]
independent: [spambase, bioresponse, har, electricity, mammography, mnist]  # as the paper takes them

inherit:
  study: e2
  keys: [dropout, prior_lr, prior_momentum, prior_scale, lr, momentum]
  where: {prior_validation: true}
companions: [e3-erm]

grid:
  stratify_test: true
  prior_validation: true
  posterior_validation: true
  prior_epochs: 500
  epochs: 100

per_data:
  mnist: {prior_epochs: 100}

# A case for each cell of the table, since halving prunes within a case.
cases:
  # A data-free prior is far from any good network, so E2's narrow scale and short steps do not suit it.
  - prior_fraction: 0
    prior_scale: [0.1, 0.05, 0.04, 0.03, 0.02, 0.01]
    lr: [0.001, 0.005, 0.01]
    momentum: [0.95, 0.99]
  - {prior_fraction: 0.1}
  - {prior_fraction: 0.25}
  - {prior_fraction: 0.5}
  - {prior_fraction: 0.75}
  - {prior_fraction: 0.9}

note: >-
  The paper's protocol, but a data-free prior searches its grid of scales and steps anew, and that prior's scaler
  takes up to 100 rows out of the certificate.

scales:
  paper:
    grid: {seed: 10}  # as in E2
  laptop:
    note: >-
      Settings from E2's laptop grid, with a fifth of the paper's epochs. A data-free prior has 3 scales of its
      own, and all 100 epochs.
    grid: {prior_epochs: 100, epochs: 20, test_passes: 2}
    per_data:
      mnist: {prior_epochs: 20}
    cases:
      - {prior_fraction: 0, prior_scale: [0.1, 0.05, 0.03], lr: 0.005, momentum: 0.95, epochs: 100}
      - {prior_fraction: 0.1}
      - {prior_fraction: 0.25}
      - {prior_fraction: 0.5}
      - {prior_fraction: 0.75}
      - {prior_fraction: 0.9}
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [spambase]
    grid: {prior_epochs: 2, epochs: 1, draws: 1000, test_passes: 1}
    cases:
      - {prior_fraction: [0, 0.1, 0.25, 0.5, 0.75, 0.9]}
