"""Random programs and damaged inputs for the compiler. docs/testing.md says how to run them."""
