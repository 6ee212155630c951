"""Cross-domain metric learning: kernels, pair constraints, and the ITML and ARC-t solvers."""
