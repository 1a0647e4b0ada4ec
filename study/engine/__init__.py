"""Running a study: planning its runs, scheduling their stages, and recording the results."""
