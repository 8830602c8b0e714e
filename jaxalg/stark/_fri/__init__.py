"""FRI, the proof that a polynomial has a low degree."""
