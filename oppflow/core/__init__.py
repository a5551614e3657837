"""What every format shares: findings, rules, reading files, and the type tables."""

__version__ = "0.1.0"
