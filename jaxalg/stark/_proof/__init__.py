"""A proof: its outline, the blocks that it commits to, and its bytes."""
