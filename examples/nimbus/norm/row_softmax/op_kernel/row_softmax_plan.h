#pragma once
#include <cstdint>

struct RowSoftmaxPlan {
    uint64_t rows;
    uint64_t columns;
};
