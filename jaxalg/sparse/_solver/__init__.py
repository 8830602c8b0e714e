"""The public calls in `factorize` and `factor`, and what stands between them and the sweeps."""
