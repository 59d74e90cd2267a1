"""A second version of each kernel, for the cpu back end, that tells the runtime of all that it does."""
