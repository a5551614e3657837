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

#define GET_TILING_DATA_WITH_STRUCT(S, name, tiling) \
    REGISTER_TILINGDATA_SIZE(S, __COUNTER__); \
    S name; \
    InitTilingData(OPPFLOW_BYTES(tiling), &name);
#define GET_TILING_DATA_PTR_WITH_STRUCT(S, name, tiling) \
    REGISTER_TILINGDATA_SIZE(S, __COUNTER__); \
    __tiling_data_ptr__ S *name = (__tiling_data_ptr__ S *)(tiling);
#define GET_TILING_DATA_MEMBER(S, member, name, tiling) \
    REGISTER_TILINGDATA_SIZE(S, __COUNTER__); \
    decltype(((S *)0)->member) name; \
    InitTilingData(OPPFLOW_BYTES(tiling) + (size_t)&((S *)0)->member, &name);
#define COPY_TILING_WITH_STRUCT(S, source, name) \
    S oppflow_copy_##name; \
    InitTilingData(OPPFLOW_BYTES(source), &oppflow_copy_##name); \
    OPPFLOW_CONST S *name = &oppflow_copy_##name;
#define COPY_TILING_WITH_ARRAY(T, count, source, name) \
    T oppflow_copy_##name[count]; \
    InitTilingData(OPPFLOW_BYTES(source), &oppflow_copy_##name); \
    OPPFLOW_CONST T(*name)[count] = &oppflow_copy_##name;

#endif
