"""The torch_npu operator registry."""
