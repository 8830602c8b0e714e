"""The conventions of other provers, and the transcript that follows them."""
