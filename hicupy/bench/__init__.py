"""Build, check and time the variants of a suite's benchmarks, and report them side by side."""
