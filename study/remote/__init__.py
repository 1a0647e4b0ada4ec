"""A study on a head that is another machine, reached by ssh alone.

The head computes by itself, in a process that outlives the connection (`driver`), and notes each run that
ends in a journal. The user's machine follows that journal (`client`), copies the runs' stages into its own
folder, and logs them to MLflow. So the head needs no MLflow, and picking a study up again is reading the
journal again. The two ends of the connection are `link` and `agent`.
"""
