"""The typed, frozen tree that every pass reads and writes."""
