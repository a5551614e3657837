"""The hand-kept lists of kernels to compile: *_binary.json and *_simplified_key.ini."""
