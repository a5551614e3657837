# What the plugin adds, for each torch version.
all_version: [v2.1, v2.5, v2.6, v2.10]

official:
  # A function with two backends: the older one serves only the older releases.
  - func: ldexp.Tensor(Tensor self, Tensor other) -> Tensor
    op_api: [v2.5, newest]
    acl_op: v2.1, v2.5

  - func: sinc_(Tensor(a!) self) -> Tensor(a!)
    op_api: [v2.6, newest]

custom:
  - func: npu_scale_shift(Tensor x, Tensor scale, Tensor? shift=None) -> Tensor
    op_api: all_version
    exposed: all_version
    gen_opapi:
      exec: aclnnScaleShift, x, scale, shift, result

  - func: npu_scale_shift.into(Tensor x, Tensor scale, Tensor? shift=None, *, Tensor(a!) y) -> Tensor(a!)
    op_api: [v2.5, newest]
    gen_opapi:
      exec: aclnnScaleShift

  - func: npu_row_softmax(Tensor x, SymInt axis=-1) -> Tensor
    op_api: v2.6, v2.10
    exposed: v2.10
    gen_opapi:
      exec: aclnnRowSoftmax

symint:
  - func: npu_row_softmax(Tensor x, SymInt axis=-1) -> Tensor
    op_api: v2.6, v2.10
