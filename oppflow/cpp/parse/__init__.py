"""From tokens to syntax."""
