#ifndef OPPFLOW_TILING_MACROS
#define OPPFLOW_TILING_MACROS

#if defined(ASCENDC_CPU_DEBUG) && __has_include("kernel_log.h")
#include "kernel_log.h"
#endif
#if defined(__clang__) && defined(__CCE_AICORE__) && !defined(ASCENDC_CPU_DEBUG)
#ifndef __aicore__
#define __aicore__ [aicore]
#endif
#else
#ifndef __aicore__
#define __aicore__
#endif
#ifndef __gm__
#define __gm__
#endif
#endif

// Ascend310P's compiler rejects const here.
#if defined(OPPFLOW_ASCEND310P) || (defined(__CCE_AICORE__) && __CCE_AICORE__ == 200)
#define OPPFLOW_CONST
#else
#define OPPFLOW_CONST const
#endif
#define __tiling_data_ptr__ __gm__ OPPFLOW_CONST
#define OPPFLOW_BYTES(pointer) ((const __gm__ uint8_t *)(pointer))

// Plain loads work on every chip, and on a CPU.
template <class T>
inline __aicore__ void InitTilingData(const __gm__ uint8_t *from, T *out)
{
    typedef uint64_t __attribute__((__may_alias__)) Word;
    uint8_t *to = (uint8_t *)out;
    size_t done = 0;
    if (((uint64_t)from | (uint64_t)to) % sizeof(Word) == 0) {
        for (; done + sizeof(Word) <= sizeof(T); done += sizeof(Word)) {
            *(Word *)(to + done) = *(const __gm__ Word *)(from + done);
        }
    }
    for (; done != sizeof(T); ++done) {
        to[done] = from[done];
    }
}

// A kernel either views the buffer in place, or loads a slice of it into a local variable.
#define OPPFLOW_VIEW(S, buffer) ((__tiling_data_ptr__ S *)(buffer))
#define OPPFLOW_LOAD(Slice, local, buffer, start) \
    Slice local; \
    InitTilingData(OPPFLOW_BYTES(buffer) + (start), &local);
// Tells the build that the kernel takes its buffer for an S.
#define OPPFLOW_EXPECTS(S) REGISTER_TILINGDATA_SIZE(S, __COUNTER__);

#define GET_TILING_DATA_PTR_WITH_STRUCT(S, view, buffer) \
    OPPFLOW_EXPECTS(S) auto view = OPPFLOW_VIEW(S, buffer);
#define GET_TILING_DATA_WITH_STRUCT(S, local, buffer) \
    OPPFLOW_EXPECTS(S) OPPFLOW_LOAD(S, local, buffer, 0)
// Compilers warn of an offset in a derived struct, although they compute it correctly.
#define GET_TILING_DATA_MEMBER(S, path, local, buffer) \
    OPPFLOW_EXPECTS(S) \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"") \
    OPPFLOW_LOAD(decltype(OPPFLOW_VIEW(S, buffer)->path), local, buffer, offsetof(S, path)) \
    _Pragma("GCC diagnostic pop")

#define COPY_TILING_WITH_STRUCT(S, source, name) \
    S oppflow_copy_##name; \
    InitTilingData(OPPFLOW_BYTES(source), &oppflow_copy_##name); \
    OPPFLOW_CONST S *name = &oppflow_copy_##name;
#define COPY_TILING_WITH_ARRAY(T, count, source, name) \
    T oppflow_copy_##name[count]; \
    InitTilingData(OPPFLOW_BYTES(source), &oppflow_copy_##name); \
    OPPFLOW_CONST T(*name)[count] = &oppflow_copy_##name;

#endif
