"""The OpenCL back end: from the kernels that the passes have finished to OpenCL C 1.2."""
