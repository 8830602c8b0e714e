"""The names of classes: which have one, how a product is spelled, and how a text is read."""
