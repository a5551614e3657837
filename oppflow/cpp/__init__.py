"""Reading C++ without a compiler.

Text goes through `lexer` and `preprocess` to tokens, through `parse` to syntax, and through
`evaluate` to the values of `runtime`. `runtime.calls` lets a reader add its own library.
`constants` evaluates a single integer expression.
"""
