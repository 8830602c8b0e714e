"""Index maps from a stored matrix to its graph and its factor, which run on the device."""
