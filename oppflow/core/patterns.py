"""Parts of regular expressions."""


def any_number_of(pattern: str) -> str:
    """Matches `pattern` as often as it can, gives nothing back, and needs little memory.

    A possessive repeat of a group would do this, but it matches wrongly before Python 3.11.5.
    A plain repeat keeps over 100 bytes for each turn, which an atomic group frees at its end.
    """
    return f"(?>(?:(?>(?:{pattern}){{1,1000}}))*)"


STRING_BODY = any_number_of(r'[^"\\\n]++|\\.')
"""What stands between the double quotes of a string on one line."""
