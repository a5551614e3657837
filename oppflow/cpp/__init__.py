"""Reading C++ without a compiler.

Text goes through `lexer` and `preprocessor` to tokens, through `parser` to `syntax`, and through
`interpreter` to `values`. `standard` is the library that programs see; `calls.Library` and
`calls.NativeType` let a reader add its own. `constants` is the short way to one integer.
"""
