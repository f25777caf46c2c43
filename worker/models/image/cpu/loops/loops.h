// What goes into a table of Kernels, which says what each does.
#pragma once

#include "worker/models/image/cpu/loops/vectors.h"

namespace erode::cpu::ERODE_ISA {

void Multiply(const Product& product);

extern const Method kPatches;
extern const Method kWinograd;
extern const Method kTinyWinograd;

void Activate(MapShape shape, const float* raw, Affine affine, const float* shortcut, bool relu,
              float* output);
void Pool(MapShape shape, Pooling pooling, const float* map, float* output);
void Unpool(MapShape shape, Pooling pooling, const float* map, const float* output,
            const float* output_gradient, float* gradient);
void Measure(MapShape shape, const float* raw, float* moments);
void Gate(MapShape shape, const float* active, const float* raw, const float* mean, float* gradient,
          float* sums);
void Rescale(MapShape shape, const float* scale, const float* raw, Affine correction,
             float* gradient);
void Add(int64_t count, float factor, const float* values, float* sums);

extern const Kernels kKernels;

}  // namespace erode::cpu::ERODE_ISA
