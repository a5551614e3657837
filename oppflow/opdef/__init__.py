"""OpDef classes in C++ to op-info.

`reader` runs a constructor, whose calls `op_methods` and `tensor_methods` record in a `model`.
`merging`, `rows` and `sections` then do what CANN's op_build does, and `cpu` does so for CPU
ops. Callers use `project`.
"""
