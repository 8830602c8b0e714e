"""What a resolution leaves behind: checkpoints, charts, and the command that writes them."""
