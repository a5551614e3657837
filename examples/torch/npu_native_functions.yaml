# What torch_npu implements itself.
backend: NPU
cpp_namespace: at_npu::native

supported:
  - view
  - func: clone
    op_api: True

custom:
  - func: npu_storage_bytes(Tensor self) -> int
    device_check: NoCheck
    exposed: True

symint:
