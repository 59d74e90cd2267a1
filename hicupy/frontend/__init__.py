"""From C source to IR."""
