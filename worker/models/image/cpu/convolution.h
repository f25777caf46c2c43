#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

#include "worker/models/image/cpu/kernels.h"
#include "worker/models/image/cpu/workspace.h"

namespace erode::cpu {

// The products of one layer, forwards and backwards. Images go through in blocks of tiles that fit
// the caches. No bit depends on the number of threads, nor an image's output on its batch.
class Convolution {
 public:
  // Is called once for each image, on any thread, so as to work on it while it is in the cache.
  using ImageHook = absl::FunctionRef<void(int64_t image)>;

  // The maps of a batch.
  struct Gradients {
    int64_t images;
    const float* input;
    const float* of_output;
    // Is added to, unless it is null.
    float* of_input;
    // Is filled, in PyTorch's layout.
    float* of_weights;
  };

  // Works out the shape's taps and tiles.
  Convolution(const Kernels& kernels, const ConvolutionShape& shape);

  // Weights must be packed for Forward, into this many floats.
  int64_t packed_size() const;
  Buffer Pack(const float* weights, BufferPool& pool) const { return Pack(weights, false, pool); }

  // Calls `finished` when an image's output is whole.
  void Forward(float* packed, int64_t images, const float* input, float* output,
               ImageHook finished) const;

  // Calls `prepare` before it touches an image's gradients.
  void Backward(const float* weights, const Gradients& gradients, BufferPool& pool,
                ImageHook prepare) const;

 private:
  // Some tiles of a batch, numbered through its images, and the terms on each side of the products.
  struct Block {
    int64_t first;
    int64_t last;
    Matrices inputs;
    Matrices outputs;
  };
  using BlockPart = absl::FunctionRef<void(int64_t image, TileRange inputs, TileRange outputs)>;

  // Packed weights as products see them, and as a Method does.
  Matrices Packed(float* values, bool transposed) const;
  Matrices ByTap(float* values, bool transposed) const;
  Buffer Pack(const float* weights, bool transposed, BufferPool& pool) const;

  void ForEachBlock(int64_t first_image, int64_t last_image, bool shared,
                    absl::FunctionRef<void(const Block&)> visit) const;
  void ForEachImage(const Block& block, BlockPart visit) const;
  // `first` is the first term's product, and `left_term` the distance to the next one's left.
  void MultiplyTerms(const Product& first, int64_t left_term) const;

  // Fills `sums` with the packed gradient of the weights, or adds that to them.
  void BackwardBlock(const Block& block, const Gradients& gradients, float* transposed, float* sums,
                     bool add, ImageHook prepare) const;
  void WriteWeightGradient(float* sums, int64_t pieces, float* gradient) const;

  const Kernels& kernels_;
  const Method& method_;
  const ConvolutionShape shape_;
  // Of one image.
  const int64_t tiles_;
  const int64_t input_size_;
  const int64_t output_size_;
  // Those in a row of a term.
  const int64_t taps_;
};

}  // namespace erode::cpu
