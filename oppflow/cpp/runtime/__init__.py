"""Values, their types, and the standard library that programs see."""
