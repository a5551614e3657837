#include "register/op_def_registry.h"

namespace ops {
class TopP : public OpDef {
public:
    explicit TopP(const char *name) : OpDef(name)
    {
        this->Input("x").DataTypeList({ge::DT_FLOAT16, ge::DT_BF16});
        this->Output("y").Follow("x");
        this->Attr("p").Float();
        this->Attr("sorted").AttrType(OPTIONAL).Bool(true);
        this->AICore().AddConfig("ascend910b");
    }
};

OP_ADD(TopP);
}
