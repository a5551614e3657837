"""OpDef classes: op-info derived from C++ definitions, without compiling them."""
