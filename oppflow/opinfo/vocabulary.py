"""The keys and values that real op-info files use, or that CANN's programs read and write.

The lists are open: a key outside them earns a warning and is kept.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# AI Core ops

FORMAT_LISTS = ("format", "unknownshape_format", "for_bin_format")
DTYPE_LISTS = ("dtype", "for_bin_dtype")
TENSOR_FIELDS = _words(
    """
    initValue name needCompile outputShapeDependOnCompute paramType reshapeType shape shapesType
    sub_format tuneformatSwitch valueDepend virtual
    """
).union(DTYPE_LISTS, FORMAT_LISTS)

ATTRIBUTE_FIELDS = _words("defaultValue paramType type value")
ATTRIBUTE_TYPES = _words(
    """
    bool float int str tensor type
    listBool listFloat listInt listListInt listStr listTensor listType
    """
)
RESERVED_ATTRIBUTE_NAMES = _words(
    """
    False None True and as assert break class continue def del elif else except finally for from
    global if import in is lambda nonlocal not or pass raise return try while with yield

    __attrs__ __inputs__ __outputs__ _build_args arg ascendc_src_dir ascendc_src_dir_ex
    ascendc_src_file attr bisheng bisheng_path code_channel compile_op custom_all_compile_options
    custom_all_compile_options_soc custom_compile_options custom_compile_options_soc
    get_code_channel get_current_build_config get_dtype_fmt_options get_kernel_source impl_mode
    isinstance op_info op_type options origin_func_name os result shutil soc_short soc_version src
    tikcpp_path
    """
)
"""Python's keywords, then the names that the generated Python wrapper uses for itself."""

BOOLEAN_KEYS = _words(
    """
    async.flag dynamicCompileStatic.flag dynamicFormat.flag dynamicRankSupport.flag
    dynamicShapeSupport.flag enableVectorCore.flag heavyOp.flag needCheckSupport.flag partial.flag
    precision_reduce.flag softsync.flag
    """
)
OP_KEYS = BOOLEAN_KEYS | _words(
    """
    aclnnSupport.value attr.list binfile.name compute.cost coreType.value jitCompile.flag
    kernel.name kernelSrc.value mc2.ctx multiKernelSupportDynamicGraph.value op.pattern
    opFile.value opImplSwitch.value opInterface.value prebuildPattern.value promoteType.value
    rangeLimit.value sgatKeyAttr.list slicePattern.value
    """
)

# CPU ops

CPU_TENSOR_FIELDS = _words("dstAutoCastType format name paramType srcAutoCastType type")
CPU_BOOLEAN_FIELDS = _words(
    "flagAsync flagPartial flagSupportBlockDim formatAgnostic noTiling userDefined"
)
CPU_FIELDS = CPU_BOOLEAN_FIELDS | _words(
    """
    blockDimByIndex computeCost engine functionName implementType kernelSo opKernelLib opsFlag
    resource slicePattern subTypeOfInferShape topicType workspaceSize
    """
)

DEVICE_ENGINE = "DNN_VM_AICPU"
ENGINES = (DEVICE_ENGINE, "DNN_VM_HOST_CPU")

CUSTOM_KERNEL_LIB = "CUSTAICPUKernel"
REQUIRED_CPU_FIELDS = ("engine", "computeCost", "flagAsync", "flagPartial", "opKernelLib")
REQUIRED_BY_KERNEL_LIB = {
    "AICPUKernel": ("kernelSo", "functionName"),
    CUSTOM_KERNEL_LIB: ("kernelSo", "functionName", "workspaceSize"),
}

REFERENCE_LIBRARIES = frozenset(
    f"lib{family}_aicpu_kernels.so" for family in ("cv", "math", "nn", "transformer")
)
"""The values of `kernelSo` that ops-cv's converter allows."""
KERNEL_LIBRARIES = REFERENCE_LIBRARIES | _words(
    """
    libaicpu_kernels.so libbuiltin_kernels.so libcpu_kernels.so libcust_aicpu_kernels.so
    libdvpp_ops.so libpt_kernels.so
    """
)
