format: 1
title: "E5: objectives for a convolutional prior, on a quarter of MNIST"
report: paper.table6
data: [mnist]
independent: [spambase, bioresponse, har, electricity, mammography, mnist]  # as the paper takes them

inherit:
  study: e2
  keys: [dropout, prior_lr, prior_momentum, prior_scale, lr, momentum]
  where: {prior_validation: true}

grid:
  stratify_test: true
  prior_validation: true
  posterior_validation: true
  prior_epochs: 100
  epochs: 100
  architecture: cnn4
  mixup_alpha: [0.1, 0.2, 0.4, 1]

per_data:
  mnist: {train_fraction: 0.25}

# A case for each cell of the table, since halving prunes within a case.
cases:
  - {prior_fraction: 0.1, prior_objective: erm}
  - {prior_fraction: 0.1, prior_objective: dropout}
  - {prior_fraction: 0.1, prior_objective: mixup}
  - {prior_fraction: 0.25, prior_objective: erm}
  - {prior_fraction: 0.25, prior_objective: dropout}
  - {prior_fraction: 0.25, prior_objective: mixup}
  - {prior_fraction: 0.5, prior_objective: erm}
  - {prior_fraction: 0.5, prior_objective: dropout}
  - {prior_fraction: 0.5, prior_objective: mixup}

note: The paper's protocol. It does not list its values of mixup's alpha, so those are ours.

scales:
  paper:
    grid: {seed: 10}  # as in E2
  laptop:
    note: >-
      Settings from E2's laptop grid, 1 value of mixup's alpha, 6 to 16 prior epochs in batches of 50 for the
      paper's 100 in batches of 250, posteriors left at their priors, and 20,000 draws for its 150,000.
    grid: {batch_size: 50, epochs: 0, draws: 20000, test_passes: 1, mixup_alpha: 0.4}
    cases:
      - {prior_fraction: 0.1, prior_epochs: 16, prior_objective: [erm, dropout, mixup]}
      - {prior_fraction: 0.25, prior_epochs: 10, prior_objective: [erm, dropout, mixup]}
      - {prior_fraction: 0.5, prior_epochs: 6, prior_objective: [erm, dropout, mixup]}
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [digits]
    grid: {prior_epochs: 2, epochs: 1, draws: 1000, test_passes: 1, mixup_alpha: 1}
