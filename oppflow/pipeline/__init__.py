"""Configuration, the steps of a build, its cache, and everything that is written to disk."""
