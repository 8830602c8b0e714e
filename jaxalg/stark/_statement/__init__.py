"""What is to be proved: tables, their setup, and what both sides derive from them."""
