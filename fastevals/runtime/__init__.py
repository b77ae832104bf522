"""Where work runs and what it may use: threads, Dask, S3 and memory."""
