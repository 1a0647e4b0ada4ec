format: 1
title: "E3: the share of the data that learns the prior"
report: paper.table3
data: [spambase, bioresponse, har, electricity, mammography, mnist]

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
  prior_fraction: [0, 0.1, 0.25, 0.5, 0.75, 0.9]

per_data:
  mnist: {prior_epochs: 100}

note: The paper's protocol, except that a data-free prior's scaler takes up to 100 rows out of the certificate.

scales:
  laptop:
    note: >-
      Settings from E2's laptop grid, 20 to 500 prior epochs for the paper's 500, and 3 posterior epochs for
      its 100 (50 from a data-free prior).
    grid: {prior_epochs: 100, epochs: 3, test_passes: 2}
    per_data:
      bioresponse: {prior_epochs: 20}
      har: {prior_epochs: 500}
      electricity: {prior_epochs: 40}
      mammography: {prior_epochs: 40}
    cases:
      - {prior_fraction: 0, epochs: 50}
      - {prior_fraction: [0.1, 0.25, 0.5, 0.75, 0.9]}
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [spambase]
    grid: {prior_epochs: 2, epochs: 1, draws: 1000, test_passes: 1}
