"""The quick pass, which is sure of nearly all targets that are not far, and what it leaves."""
