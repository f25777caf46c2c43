#include "worker/models/image/cpu/convolution.h"

#include <algorithm>
#include <bit>

namespace erode::cpu {
namespace {

// Sizes are in floats. A block that one thread works on should fit its own cache, and one that all
// share should fit theirs.
constexpr int64_t kOwnBlockSize = 160 << 10;
constexpr int64_t kSharedBlockSize = 1 << 20;
// Fewer tiles than this do not pay for reading the weights.
constexpr int64_t kLeastTiles = 64;
// Where the packed weights are no larger than this, each thread takes images of its own.
constexpr int64_t kSmallWeightsSize = 1 << 18;
// Their gradient is then summed apart for fixed pieces of the batch.
constexpr int64_t kMostPieces = 16;
constexpr int64_t kPiecesSize = 1 << 20;

int64_t DivideUp(int64_t value, int64_t by) { return (value + by - 1) / by; }

// An odd number of strips, so that steps of it visit all of a cache's sets.
int64_t Staggered(int64_t floats) { return (DivideUp(floats, kStrip) | 1) * kStrip; }

const Method& ChooseMethod(const Kernels& kernels, const ConvolutionShape& shape) {
  const bool keeps_size = shape.kernel == 3 && shape.stride == 1 && shape.padding == 1;
  if (!keeps_size || shape.side == 1 || shape.input_channels < 4) return *kernels.patches;
  return shape.side == 2 ? *kernels.tiny_winograd : *kernels.winograd;
}

ConvolutionShape Completed(ConvolutionShape shape, const Method& method) {
  shape.first_tap = std::max(0, shape.padding - ((shape.side - 1) * shape.stride));
  shape.taps = std::min(shape.kernel, shape.padding + shape.input_side) - shape.first_tap;
  shape.tiles = DivideUp(shape.side, method.tile_side);
  return shape;
}

}  // namespace

Convolution::Convolution(const Kernels& kernels, const ConvolutionShape& shape)
    : kernels_(kernels),
      method_(ChooseMethod(kernels, shape)),
      shape_(Completed(shape, method_)),
      tiles_(int64_t{shape_.tiles} * shape_.tiles),
      input_size_(MapShape{shape.input_side, shape.input_pitch}.size()),
      output_size_(MapShape{shape.side, shape.pitch}.size()),
      taps_(method_.terms == 1 ? shape_.taps * shape_.taps : 1) {}

// Each strip's rows lie together.
Matrices Convolution::Packed(float* values, bool transposed) const {
  const int64_t rows = transposed ? shape_.filters : taps_ * shape_.input_channels;
  const int64_t columns = transposed ? taps_ * shape_.input_pitch : shape_.pitch;
  return {values, Staggered(rows * columns), kStrip, rows * kStrip};
}

int64_t Convolution::packed_size() const { return method_.terms * Packed(nullptr, false).term; }

Matrices Convolution::ByTap(float* values, bool transposed) const {
  Matrices terms = Packed(values, transposed);
  if (method_.terms == 1) {
    terms.term =
        transposed ? shape_.input_pitch / kStrip * terms.strip : shape_.input_channels * terms.row;
  }
  return terms;
}

Buffer Convolution::Pack(const float* weights, bool transposed, BufferPool& pool) const {
  Buffer packed = pool.Take(method_.terms * Packed(nullptr, transposed).term);
  const Matrices terms = ByTap(packed.get(), transposed);
  ForEachInParallel(0, (transposed ? shape_.input_pitch : shape_.pitch) / kStrip, [&](int strip) {
    method_.read_weights(shape_, weights, transposed, strip, terms);
  });
  return packed;
}

void Convolution::ForEachBlock(int64_t first_image, int64_t last_image, bool shared,
                               absl::FunctionRef<void(const Block&)> visit) const {
  int64_t input_row = shape_.input_pitch;
  int64_t output_row = shape_.pitch;
  if (method_.terms == 1) {
    // The last tap may write a vector past its end.
    input_row = Staggered((taps_ * input_row) + kStrip);
    output_row = Staggered(output_row);
  }
  const int64_t tile_size = method_.terms * (input_row + output_row);
  const int64_t most =
      std::max(kLeastTiles, (shared ? kSharedBlockSize : kOwnBlockSize) / tile_size);
  const int64_t total = (last_image - first_image) * tiles_;
  // Blocks are about equal, and have whole eights of rows.
  const int64_t tiles = DivideUp(total, DivideUp(total, most) * 8) * 8;
  const int64_t input_term = Staggered(tiles * input_row);
  const int64_t output_term = Staggered(tiles * output_row);
  float* scratch = ThreadScratch(method_.terms * (input_term + output_term));
  Block block{.inputs = {scratch, input_term, input_row, kStrip},
              .outputs = {scratch + (method_.terms * input_term), output_term, output_row, kStrip}};
  for (block.first = first_image * tiles_; block.first < last_image * tiles_;
       block.first += tiles) {
    block.last = std::min(block.first + tiles, last_image * tiles_);
    visit(block);
  }
}

void Convolution::ForEachImage(const Block& block, BlockPart visit) const {
  ForEachInParallel(block.first / tiles_, DivideUp(block.last, tiles_), [&](int64_t image) {
    const int64_t start = image * tiles_;
    const auto first = static_cast<int>(std::max(block.first, start) - start);
    const auto last = static_cast<int>(std::min(block.last - start, tiles_));
    const auto part = [&](Matrices terms) {
      terms.values += (start + first - block.first) * terms.row;
      return TileRange{first, last, terms};
    };
    visit(image, part(block.inputs), part(block.outputs));
  });
}

void Convolution::MultiplyTerms(const Product& first, int64_t left_term) const {
  InParallel(0, method_.terms * first.strips, [&](int64_t done, int64_t last) {
    while (done < last) {
      const int64_t term = done / first.strips;
      const int64_t strip = done % first.strips;
      Product product = first;
      product.strips = std::min(first.strips - strip, last - done);
      product.left += term * left_term;
      product.right.values += (term * first.right.term) + (strip * first.right.strip);
      product.result.values += (term * first.result.term) + (strip * first.result.strip);
      kernels_.multiply(product);
      done += product.strips;
    }
  });
}

void Convolution::Forward(float* packed, int64_t images, const float* input, float* output,
                          ImageHook finished) const {
  const auto run = [&](const Block& block) {
    ForEachImage(block, [&](int64_t image, TileRange inputs, TileRange /*outputs*/) {
      method_.read_input(shape_, input + (image * input_size_), inputs);
    });
    MultiplyTerms({.rows = block.last - block.first,
                   .depth = taps_ * shape_.input_channels,
                   .strips = shape_.pitch / kStrip,
                   .left = block.inputs.values,
                   .left_row = block.inputs.row,
                   .left_column = 1,
                   .right = Packed(packed, false),
                   .result = block.outputs},
                  block.inputs.term);
    ForEachImage(block, [&](int64_t image, TileRange /*inputs*/, TileRange outputs) {
      method_.write_output(shape_, outputs, output + (image * output_size_));
      if (outputs.last == tiles_) finished(image);
    });
  };
  if (packed_size() > kSmallWeightsSize || images < CountThreads()) {
    ForEachBlock(0, images, /*shared=*/true, run);
  } else {
    InParallel(0, images,
               [&](int64_t first, int64_t last) { ForEachBlock(first, last, false, run); });
  }
}

void Convolution::BackwardBlock(const Block& block, const Gradients& gradients, float* transposed,
                                float* sums, bool add, ImageHook prepare) const {
  ForEachImage(block, [&](int64_t image, TileRange inputs, TileRange outputs) {
    if (outputs.first == 0) prepare(image);
    method_.read_output_gradient(shape_, gradients.of_output + (image * output_size_), outputs);
    method_.read_input(shape_, gradients.input + (image * input_size_), inputs);
  });
  MultiplyTerms({.rows = taps_ * shape_.input_channels,
                 .depth = block.last - block.first,
                 .strips = shape_.pitch / kStrip,
                 .left = block.inputs.values,
                 .left_row = 1,
                 .left_column = block.inputs.row,
                 .right = block.outputs,
                 .result = Packed(sums, false),
                 .add = add},
                block.inputs.term);
  if (gradients.of_input == nullptr) return;
  MultiplyTerms({.rows = block.last - block.first,
                 .depth = shape_.filters,
                 .strips = taps_ * shape_.input_pitch / kStrip,
                 .left = block.outputs.values,
                 .left_row = block.outputs.row,
                 .left_column = 1,
                 .right = Packed(transposed, true),
                 .result = block.inputs},
                block.outputs.term);
  ForEachImage(block, [&](int64_t image, TileRange inputs, TileRange /*outputs*/) {
    method_.add_input_gradient(shape_, inputs, gradients.of_input + (image * input_size_));
  });
}

void Convolution::WriteWeightGradient(float* sums, int64_t pieces, float* gradient) const {
  const Matrices total = Packed(sums, false);
  ForEachInParallel(0, shape_.pitch / kStrip, [&](int strip) {
    for (int64_t piece = 1; piece < pieces; ++piece) {
      for (int64_t term = 0; term < method_.terms; ++term) {
        float* values = sums + (term * total.term) + (strip * total.strip);
        kernels_.add(total.strip, 1, values + (piece * packed_size()), values);
      }
    }
    method_.write_weight_gradient(shape_, ByTap(sums, false), strip, gradient);
  });
}

void Convolution::Backward(const float* weights, const Gradients& gradients, BufferPool& pool,
                           ImageHook prepare) const {
  const Buffer transposed = gradients.of_input == nullptr ? nullptr : Pack(weights, true, pool);
  const int64_t size = packed_size();
  const int64_t affordable = std::bit_floor<uint64_t>(kPiecesSize / size);
  const int64_t pieces =
      size > kSmallWeightsSize ? 1 : std::min({affordable, kMostPieces, gradients.images});
  const Buffer sums = pool.Take(pieces * size);
  ForEachInParallel(0, pieces, [&](int64_t piece) {
    const int64_t first = gradients.images * piece / pieces;
    const int64_t last = gradients.images * (piece + 1) / pieces;
    ForEachBlock(first, last, /*shared=*/pieces == 1, [&](const Block& block) {
      BackwardBlock(block, gradients, transposed.get(), sums.get() + (piece * size),
                    /*add=*/block.first > first * tiles_, prepare);
    });
  });
  WriteWeightGradient(sums.get(), pieces, gradients.of_weights);
}

}  // namespace erode::cpu
