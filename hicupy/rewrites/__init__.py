"""Rewrite rules that users write, in the files that `--rules` names."""
