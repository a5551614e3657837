"""Which kernel serves a call, or why none does. The lookups follow the source of opbase."""
