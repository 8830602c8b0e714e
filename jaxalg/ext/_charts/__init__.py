"""Adams charts: what a page shows, and the ways to draw it."""
