format: 1
title: "G1: every bound against the exact marginal likelihood"
family: gp
report: gp_bounds
data: [pol, elevators, bike, kin40k, protein, keggundirected]
independent: [pol, elevators, bike, kin40k, protein, keggundirected]  # as the paper takes them

grid:
  max_rows: 8000
  hyperparameters: exact
  max_iter: 100
  method: [sgpr, osgpr, cglb, cglb-expensive, neighbour]
  n_inducing: [16, 32, 64, 128, 256, 512, 1024, 2048, 4096]

note: 8,000 training rows, so that the exact value is known, at the hyperparameters that the exact GP learns.

scales:
  laptop:
    note: 1,500 training rows for 8,000, and M up to 1,024, at the hyperparameters that the exact GP learns.
    grid:
      max_rows: 1500
      n_inducing: [16, 64, 256, 1024]
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [kin40k]
    grid:
      max_rows: 150
      max_iter: 10
      n_inducing: [8, 32]
      n_neighbours: 8
