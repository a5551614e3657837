"""Rules that compare several files of one op. Each is a function from an op to findings."""
