#pragma once
#include "register/tilingdata_base.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(TopPTilingData)
TILING_DATA_FIELD_DEF_ARR(uint32_t, MAX_CORES, rowsPerCore);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(TopP, TopPTilingData)
}
