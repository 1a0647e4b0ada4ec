format: 1
title: "E4: networks with few and with many parameters"
report: paper.table5
data: [spambase, bioresponse, har, electricity, mammography, mnist]
independent: [spambase, bioresponse, har, electricity, mammography, mnist]  # as the paper takes them

inherit:
  study: e2
  keys: [dropout, prior_lr, prior_momentum, prior_scale, lr, momentum]
  where: {prior_validation: true}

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
  - {only: [bioresponse], width: 3}
  - {only: [har], width: 4}
  - {width: 10}
  - {width: 100}
  - {only: [bioresponse, har], width: 100, depth: 3}
  - {width: 600}
  - {only: [spambase, electricity, mammography, mnist], width: 600, depth: 3}

note: The paper's protocol.

scales:
  paper:
    grid: {seed: 10}  # as in E2
  laptop:
    note: Settings from E2's laptop grid, with a fifth of the paper's epochs.
    grid: {prior_epochs: 100, epochs: 20, test_passes: 2}
    per_data:
      mnist: {prior_epochs: 20}
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [spambase]
    grid: {prior_epochs: 2, epochs: 1, draws: 1000, test_passes: 1}
