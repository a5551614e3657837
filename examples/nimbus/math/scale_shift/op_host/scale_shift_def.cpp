#include "register/op_def_registry.h"

namespace ops {
static const std::vector<ge::DataType> FLOATS = {ge::DT_FLOAT16, ge::DT_FLOAT};
static const std::vector<ge::Format> PLAIN(FLOATS.size(), ge::FORMAT_ND);

// y = x * scale + shift
class ScaleShift : public OpDef {
public:
    explicit ScaleShift(const char *name) : OpDef(name)
    {
        this->Input("x").ParamType(REQUIRED).DataType(FLOATS).Format(PLAIN);
        this->Output("y").ParamType(REQUIRED).DataType(FLOATS).Format(PLAIN);
        this->Attr("scale").AttrType(OPTIONAL).Float(1.0);
        this->Attr("shift").AttrType(OPTIONAL).Float(0.0);
        for (const char *soc : {"ascend910b", "ascend310p"}) {
            this->AICore().AddConfig(soc);
        }
    }
};

OP_ADD(ScaleShift);
}
