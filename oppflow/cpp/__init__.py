"""A lexer, include resolver and evaluator for the C++ that operator projects are written in."""
