"""One dense front on a CPU or a GPU, and the sweep that takes all fronts through some steps."""
