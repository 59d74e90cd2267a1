"""Jinja2 templates for the files that hicupy writes."""
