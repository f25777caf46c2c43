// Where tensors on the CPU live, so that a worker needs little more than its weights.
#pragma once

#include <ATen/core/Tensor.h>

namespace erode {

// Makes the memory of short-lived tensors reusable. Call it before the first one is made.
void SetUpTensorMemory();

// A tensor that lives long. On the CPU it gets pages of its own, so that it does not pin the heap
// and its memory goes back to the system with it; huge ones, since they are faster to fault in.
at::Tensor AllocateResident(at::IntArrayRef shape, const at::TensorOptions& options);

}  // namespace erode
