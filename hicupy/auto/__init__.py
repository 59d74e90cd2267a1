"""From sequential loops to kernels: `kernel NAME auto`, and the choices of `hicupy annotate`."""
