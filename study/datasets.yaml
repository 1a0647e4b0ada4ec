# What is known of data sets by name. A study file may add its own entries under `datasets`.
# image_shape and test_rows apply only to a table with the stated rows and columns.
digits: {embedded: load_digits, rows: 1797, columns: 64, classes: 10, image_shape: [1, 8, 8]}

mnist: {openml: 554, rows: 70000, columns: 784, classes: 10, image_shape: [1, 28, 28], test_rows: 10000}
spambase: {openml: 44, rows: 4601, columns: 57, classes: 2}
bioresponse: {openml: 4134, rows: 3751, columns: 1776, classes: 2}
har: {openml: 1478, rows: 10299, columns: 561, classes: 6}
electricity: {openml: 151, rows: 45312, columns: 8, classes: 2}
mammography: {openml: 310, rows: 11183, columns: 6, classes: 2}

pol:
  rows: 15000
  columns: 26
  obtain: &uci >-
    OpenML's table of this name is not the preparation that the Gaussian-process literature uses.
    The end of docs/reference/data.md shows how to make the file.
elevators: {rows: 16599, columns: 18, obtain: *uci}
bike: {rows: 17379, columns: 17, obtain: *uci}
kin40k: {rows: 40000, columns: 8, obtain: *uci}
protein: {rows: 45730, columns: 9, obtain: *uci}
keggundirected: {rows: 63608, columns: 27, obtain: *uci}
