# What the plugin adds, for each torch version.
all_version: [v2.1, v2.5, v2.6, v2.10]

official:
  - func: neg(Tensor self) -> Tensor
    acl_op: [v2.1, v2.5]
    op_api: all_version
    gen_opapi:
      structured_inherit: neg.out

  - func: neg.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
    acl_op: [v2.1, v2.5]
    op_api: all_version
    gen_opapi:
      exec: aclnnNeg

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
