"""Launch plans for AKG GPU kernels."""
