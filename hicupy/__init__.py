"""Compile C annotated with `#pragma hicuda` into CUDA, and check it against the original."""

__version__ = "0.1.0"
