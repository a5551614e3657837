#include "kernel_operator.h"
#include "row_softmax_plan.h"

extern "C" __global__ __aicore__ void row_softmax(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(RowSoftmaxPlan);
    GET_TILING_DATA(plan, tiling);
    // The computation is left out: oppflow does not compile kernels.
}
