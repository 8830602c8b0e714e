"""AIRs: their rules, and the evaluation of those on a table."""
