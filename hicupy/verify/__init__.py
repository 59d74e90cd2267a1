"""Capture each launch in the sequential program, replay it on the device, and compare."""
