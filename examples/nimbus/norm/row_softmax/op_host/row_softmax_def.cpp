#include "register/op_def_registry.h"

namespace ops {
class RowSoftmax : public OpDef {
public:
    explicit RowSoftmax(const char *name) : OpDef(name)
    {
        this->Input("x").DataTypeList({ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT});
        this->Output("y").Follow("x");
        this->AICore().AddConfig("ascend910b");
    }
};

OP_ADD(RowSoftmax);
}
