format: 1
title: "E5: objectives for learning the prior"
report: paper.table4
data: [spambase, bioresponse, har, electricity, mammography]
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
  # Each objective reads only its own of these.
  mixup_alpha: [0.1, 0.2, 0.4, 1]
  kl_weight: [1e-6, 1e-5, 1e-4, 1e-3, 1e-2]

# A case for each cell of the table, since halving prunes within a case.
cases:
  - {prior_objective: erm}
  - {prior_objective: dropout}
  - {prior_objective: mixup}
  - {prior_objective: bbb, pre_prior: random}
  - {prior_objective: bbb, pre_prior: zero}
  - {prior_objective: quad, pre_prior: random}
  - {prior_objective: quad, pre_prior: zero}

note: The paper's protocol. It does not list its values of mixup's alpha, so those are ours.

scales:
  paper:
    grid: {seed: 10}  # as in E2
  laptop:
    note: >-
      Settings from E2's laptop grid, 2 of the 5 KL coefficients, 1 value of mixup's alpha, and a fifth of the
      paper's epochs.
    grid: {prior_epochs: 100, epochs: 20, test_passes: 2, mixup_alpha: 0.2, kl_weight: [1e-6, 1e-3]}
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [spambase]
    grid: {prior_epochs: 2, epochs: 1, draws: 1000, test_passes: 1, mixup_alpha: 1, kl_weight: 1e-4}
