# Values from Pérez-Ortiz et al. (2021), Learning PAC-Bayes Priors for Probabilistic Neural Networks.
# Only the reports read this file. Each table maps data set and row to values, in the order of `columns`.

table2:
  columns: [certificate_single, test_error, kl_per_row, posterior_mean_error, prior_mean_error, prior_error]
  values:
    spambase:
      "no": [0.140, 0.082, 5.0e-5, 0.077, 0.077, 0.083]
      "yes": [0.127, 0.065, 3.0e-4, 0.059, 0.056, 0.067]
    bioresponse:
      "no": [0.318, 0.267, 9.0e-4, 0.262, 0.261, 0.268]
      "yes": [0.291, 0.257, 5.0e-5, 0.250, 0.248, 0.258]
    har:
      "no": [0.035, 0.021, 3.0e-4, 0.017, 0.024, 0.026]
      "yes": [0.037, 0.024, 8.0e-6, 0.021, 0.020, 0.025]
    electricity:
      "no": [0.223, 0.214, 6.0e-5, 0.203, 0.221, 0.227]
      "yes": [0.221, 0.212, 3.0e-5, 0.203, 0.205, 0.213]
    mammography:
      "no": [0.022, 0.015, 3.0e-6, 0.015, 0.015, 0.016]
      "yes": [0.023, 0.017, 3.0e-7, 0.017, 0.017, 0.017]
    mnist:
      "no": [0.034, 0.026, 1.0e-5, 0.024, 0.025, 0.027]
      "yes": [0.030, 0.027, 2.0e-5, 0.027, 0.028, 0.031]
  errata:
    - &half
      dataset: electricity
      rows: ["yes", "50%"]
      columns: [certificate_single]
      text: Electricity with 50% is 0.221 in the paper's Table 2, and 0.233 in its Table 3.
    - &leak
      dataset: mnist
      rows: ["yes", "10%", "25%", "50%", "75%", "90%", "2 x 10", "2 x 100", "2 x 600", "3 x 600"]
      columns: [certificate_single]
      text: >-
        With validation, the authors' MNIST prior trains on some of the certification rows, so a sound
        certificate may be higher.

table3:
  columns: [certificate_single, test_error, prior_error]
  values:
    spambase:
      "0%": [0.485, 0.406, 0.545]
      "10%": [0.213, 0.153, 0.182]
      "25%": [0.197, 0.133, 0.100]
      "50%": [0.127, 0.065, 0.067]
      "75%": [0.144, 0.056, 0.062]
      "90%": [0.182, 0.062, 0.065]
      "ERM": [null, 0.045, null]
    bioresponse:
      "0%": [0.531, 0.494, 0.505]
      "10%": [0.344, 0.315, 0.315]
      "25%": [0.314, 0.270, 0.266]
      "50%": [0.291, 0.258, 0.257]
      "75%": [0.305, 0.258, 0.258]
      "90%": [0.345, 0.255, 0.255]
      "ERM": [null, 0.229, null]
    har:
      "0%": [0.789, 0.758, 0.759]
      "10%": [0.072, 0.063, 0.077]
      "25%": [0.042, 0.036, 0.038]
      "50%": [0.037, 0.024, 0.025]
      "75%": [0.035, 0.023, 0.024]
      "90%": [0.037, 0.018, 0.018]
      "ERM": [null, 0.015, null]
    electricity:
      "0%": [0.441, 0.427, 0.427]
      "10%": [0.244, 0.234, 0.235]
      "25%": [0.234, 0.224, 0.232]
      "50%": [0.233, 0.212, 0.227]
      "75%": [0.028, 0.023, 0.208]
      "90%": [0.223, 0.201, 0.202]
      "ERM": [null, 0.192, null]
    mammography:
      "0%": [0.038, 0.023, 0.214]
      "10%": [0.024, 0.020, 0.019]
      "25%": [0.024, 0.018, 0.018]
      "50%": [0.023, 0.017, 0.017]
      "75%": [0.027, 0.018, 0.018]
      "90%": [0.031, 0.017, 0.017]
      "ERM": [null, 0.017, null]
    mnist:
      "0%": [0.321, 0.220, 0.891]
      "10%": [0.082, 0.075, 0.076]
      "25%": [0.047, 0.046, 0.047]
      "50%": [0.030, 0.027, 0.031]
      "75%": [0.028, 0.023, 0.029]
      "90%": [0.026, 0.022, 0.026]
      "ERM": [null, 0.022, null]
  errata:
    - *half
    - *leak
    - dataset: electricity
      rows: ["75%"]
      columns: [certificate_single, test_error]
      text: The published 0.028 and 0.023 for Electricity cannot be right beside a prior error of 0.208.

table4:
  columns: [certificate_single, test_error]
  values:
    spambase:
      "erm": [0.132, 0.088]
      "dropout": [0.126, 0.063]
      "mixup": [0.166, 0.105]
      "bbb (random)": [0.123, 0.068]
      "bbb (zero)": [0.120, 0.060]
      "quad (random)": [0.186, 0.129]
      "quad (zero)": [0.243, 0.168]
    bioresponse:
      "erm": [0.291, 0.270]
      "dropout": [0.290, 0.255]
      "mixup": [0.299, 0.272]
      "bbb (random)": [0.290, 0.249]
      "bbb (zero)": [0.288, 0.254]
      "quad (random)": [0.309, 0.272]
      "quad (zero)": [0.309, 0.272]
    har:
      "erm": [0.036, 0.024]
      "dropout": [0.033, 0.021]
      "mixup": [0.038, 0.019]
      "bbb (random)": [0.031, 0.020]
      "bbb (zero)": [0.031, 0.020]
      "quad (random)": [0.045, 0.033]
      "quad (zero)": [0.045, 0.033]
    electricity:
      "erm": [0.222, 0.215]
      "dropout": [0.219, 0.205]
      "mixup": [0.241, 0.231]
      "bbb (random)": [0.222, 0.209]
      "bbb (zero)": [0.214, 0.204]
      "quad (random)": [0.247, 0.237]
      "quad (zero)": [0.247, 0.237]
    mammography:
      "erm": [0.022, 0.017]
      "dropout": [0.022, 0.017]
      "mixup": [0.028, 0.021]
      "bbb (random)": [0.022, 0.017]
      "bbb (zero)": [0.022, 0.017]
      "quad (random)": [0.027, 0.018]
      "quad (zero)": [0.027, 0.018]

table5:
  columns: [means_and_scales, certificate_single, test_error, kl_per_row]
  values:
    spambase:
      "2 x 10": [1404, 0.130, 0.088, 1.0e-4]
      "2 x 100": [32004, 0.132, 0.088, 9.0e-5]
      "2 x 600": [792004, 0.120, 0.060, 4.0e-4]
      "3 x 600": [1512004, 0.120, 0.060, 6.0e-4]
    bioresponse:
      "2 x 3": [7128, 0.521, 0.483, 3.0e-8]
      "2 x 10": [35784, 0.287, 0.254, 9.0e-6]
      "2 x 100": [375804, 0.291, 0.270, 4.0e-5]
      "3 x 100": [395804, 0.290, 0.248, 2.0e-5]
      "2 x 600": [2854804, 0.283, 0.257, 3.0e-5]
    har:
      "2 x 4": [4588, 0.405, 0.376, 7.0e-6]
      "2 x 10": [11572, 0.040, 0.024, 3.0e-5]
      "2 x 100": [133612, 0.036, 0.024, 9.0e-6]
      "3 x 100": [153612, 0.037, 0.027, 5.0e-5]
      "2 x 600": [1401612, 0.038, 0.023, 3.0e-5]
    electricity:
      "2 x 10": [424, 0.242, 0.230, 7.0e-6]
      "2 x 100": [22204, 0.222, 0.215, 2.0e-5]
      "2 x 600": [733204, 0.220, 0.209, 1.0e-5]
      "3 x 600": [1453204, 0.211, 0.203, 6.0e-5]
    mammography:
      "2 x 10": [384, 0.026, 0.018, 3.0e-7]
      "2 x 100": [21804, 0.022, 0.017, 4.0e-7]
      "2 x 600": [730804, 0.025, 0.018, 6.0e-5]
      "3 x 600": [1450804, 0.027, 0.018, 9.0e-5]
    mnist:
      "2 x 10": [16100, 0.071, 0.068, 2.0e-4]
      "2 x 100": [178820, 0.030, 0.027, 2.0e-4]
      "2 x 600": [1672820, 0.028, 0.023, 9.0e-5]
      "3 x 600": [2392820, 0.029, 0.024, 2.0e-4]
  errata:
    - *leak
    - columns: [means_and_scales]
      text: The paper counts means and scales, and its counts do not match the layers that it states.

table6:
  columns: [certificate_single, test_error]
  values:
    mnist:
      "10%, erm": [0.110, 0.074]
      "10%, dropout": [0.106, 0.067]
      "10%, mixup": [0.065, 0.041]
      "25%, erm": [0.089, 0.056]
      "25%, dropout": [0.044, 0.029]
      "25%, mixup": [0.041, 0.025]
      "50%, erm": [0.061, 0.042]
      "50%, dropout": [0.026, 0.020]
      "50%, mixup": [0.025, 0.019]
