#include "worker/models/image/cpu/loops/loops.h"

namespace erode::cpu::ERODE_ISA {

constinit const Kernels kKernels = {
    .lanes = kLanes,
    .multiply = Multiply,
    .patches = &kPatches,
    .winograd = &kWinograd,
    .tiny_winograd = &kTinyWinograd,
    .activate = Activate,
    .pool = Pool,
    .unpool = Unpool,
    .measure = Measure,
    .gate = Gate,
    .rescale = Rescale,
    .add = Add,
};

}  // namespace erode::cpu::ERODE_ISA
