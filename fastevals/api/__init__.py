"""The Python functions, and the run of one job, which the command line shares."""
