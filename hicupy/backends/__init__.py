"""From kernels and the user's text to source files, and from those to programs."""
