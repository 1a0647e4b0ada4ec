format: 1
title: "G3: conjugate-gradient steps, with and without the warm start"
family: gp
report: gp_steps
data: [pol, elevators, bike, kin40k, protein, keggundirected]
independent: [pol, elevators, bike, kin40k, protein, keggundirected]  # as the paper takes them

grid:
  method: [cglb, neighbour]
  n_inducing: 1024
  max_iter: 2000
  cg_warm_start: [true, false]
  cg_tolerance: [0.001, 0.01, 0.1, 1, 10]

note: The authors' set-up, on 67% of each table with M = 1,024.

scales:
  laptop:
    note: Three of the six sets, with 1,000 training rows, M = 64, three tolerances and 64 iterations for 2,000.
    data: [pol, elevators, kin40k]
    grid:
      max_rows: 1000
      n_inducing: 64
      max_iter: 64
      cg_tolerance: [0.01, 1, 10]
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [kin40k]
    grid:
      max_rows: 150
      n_inducing: 8
      n_neighbours: 8
      max_iter: 8
      cg_tolerance: [0.01, 1]
