format: 1
title: "E4: networks with few and with many parameters"
report: paper.table5
data: [spambase, bioresponse, har, electricity, mammography, mnist]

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

cases:
  - {only: [bioresponse], width: 3}
  - {only: [har], width: 4}
  - {width: [10, 100]}
  - {only: [bioresponse, har], width: 100, depth: 3}
  - {width: 600}
  - {only: [spambase, electricity, mammography, mnist], width: 600, depth: 3}

note: The paper's protocol.

scales:
  laptop:
    note: >-
      Settings from E2's laptop grid, 15 to 500 prior epochs for the paper's 500, and 1 to 3 posterior epochs
      for its 100.
    grid: {prior_epochs: 100, epochs: 3, test_passes: 2}
    per_data:
      bioresponse: {prior_epochs: 20}
      har: {prior_epochs: 500}
      electricity: {prior_epochs: 40}
      mammography: {prior_epochs: 40}
    cases:
      - {only: [bioresponse], width: 3}
      - {only: [har], width: 4}
      - {width: [10, 100]}
      - {only: [bioresponse, har], width: 100, depth: 3}
      - {only: [spambase], width: 600, depth: [2, 3], prior_epochs: 50}
      - {only: [electricity, mammography], width: 600, depth: [2, 3], prior_epochs: 15, epochs: 1}
      - {only: [mnist], width: 600, depth: [2, 3], prior_epochs: 25, epochs: 1}
      - {only: [bioresponse], width: 600}
      - {only: [har], width: 600, prior_epochs: 200}
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [spambase]
    grid: {prior_epochs: 2, epochs: 1, draws: 1000, test_passes: 1}
