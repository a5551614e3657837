#pragma once
#include "common/limits.h"
#include "register/tilingdata_base.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(ScaleShiftSplit)
TILING_DATA_FIELD_DEF(uint32_t, perCore);
TILING_DATA_FIELD_DEF(uint32_t, lastCore);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ScaleShiftSplitOp, ScaleShiftSplit)

BEGIN_TILING_DATA_DEF(ScaleShiftTilingData)
TILING_DATA_FIELD_DEF(uint8_t, rank);
TILING_DATA_FIELD_DEF_ARR(int64_t, MAX_RANK, shape);
TILING_DATA_FIELD_DEF_STRUCT(ScaleShiftSplit, split);
TILING_DATA_FIELD_DEF(float, scale);
TILING_DATA_FIELD_DEF(float, shift);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ScaleShift, ScaleShiftTilingData)
}
