"""The rules about what an op declares, whichever kind of file declared it."""
