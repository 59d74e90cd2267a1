"""The optimiser: named rules that turn a nest of loops into versions of a kernel."""
