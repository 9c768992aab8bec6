"""Executes jobs in child processes, locally or on a Dask cluster."""
