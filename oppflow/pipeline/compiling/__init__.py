"""The parts of the compile step: keeping what each build made, and accounting for it."""
