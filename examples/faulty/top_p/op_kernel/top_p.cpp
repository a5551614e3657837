#include "kernel_operator.h"

extern "C" __global__ __aicore__ void top_p(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(plan, tiling);
    // The computation is left out: oppflow does not compile kernels.
}
