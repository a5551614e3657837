#pragma once
#include <cstdint>

namespace optiling {
constexpr uint32_t MAX_RANK = 4;
}
