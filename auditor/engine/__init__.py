"""Runs a scanner over the stores' units, with workers, retries, a cluster and a cache."""
