format: 1
title: "G2: the methods on six regression sets"
family: gp
report: gp
data: [pol, elevators, bike, kin40k, protein, keggundirected]
independent: [pol, elevators, bike, kin40k, protein, keggundirected]  # as the paper takes them

grid:
  seed: [0, 1, 2, 3, 4]
  max_iter: 2000
  n_inducing: [128, 256, 512, 1024, 2048, 4096]
  test_progress: true

cases:
  - {method: [sgpr, osgpr, cglb, cglb-expensive, neighbour]}
  - {method: iterative, n_inducing: 128}
  - {method: exact, only: [pol, elevators, bike]}

note: The authors' set-up, on 67% of each table over five splits. The exact GP runs on the three smaller sets.

scales:
  laptop:
    note: 1,000 training and 1,000 test rows, two splits, M of 32 and 128, and 60 iterations for 2,000.
    grid:
      seed: [0, 1]
      max_rows: 1000
      max_iter: 60
      n_inducing: [32, 128]
    cases: &every_method
      - {method: [exact, sgpr, osgpr, cglb, cglb-expensive, neighbour]}
      - {method: iterative, n_inducing: 128}
  smoke:
    note: A check that everything runs. Its numbers say nothing about the paper.
    data: [kin40k]
    grid:
      seed: 0
      max_rows: 150
      max_iter: 5
      n_inducing: 16
      n_neighbours: 8
    cases: *every_method
