"""What a sweep does to each front: eliminate, substitute or invert."""
