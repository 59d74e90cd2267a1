"""The C library that built programs link, and the headers that kernels include."""
