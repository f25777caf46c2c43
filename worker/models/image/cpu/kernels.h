// The inner loops of the CPU's image runner. Those in loops/ are compiled for each instruction set.
//
// A map is [pixels, pitch], where the pitch is its channels rounded up to whole strips. The spare
// channels may hold anything, and reach no real one.
#pragma once

#include <cstdint>
#include <span>

namespace erode::cpu {

// The floats of a cache line.
inline constexpr int kStrip = 16;
inline constexpr int kMaxKernel = 11;

// Matrices whose columns come in strips, with the distances between their parts. They are the terms
// of a convolution, each of which is one product.
struct Matrices {
  float* values;
  int64_t term;
  int64_t row;
  int64_t strip;
};

// Each entry is summed in an order that only `depth` decides.
struct Product {
  int64_t rows;
  int64_t depth;
  int64_t strips;
  const float* left;
  int64_t left_row;
  int64_t left_column;
  // Of these, the first term.
  Matrices right;
  Matrices result;
  // Whether to add to the result.
  bool add;
};

struct ConvolutionShape {
  int input_side;
  int input_channels;
  int input_pitch;
  int side;
  int filters;
  int pitch;
  int kernel;
  int stride;
  int padding;
  // Along each axis: the kernel's taps that ever see more than padding, and the output's tiles.
  int first_tap;
  int taps;
  int tiles;
};

// Some of one image's tiles, with a row of `terms` for each.
struct TileRange {
  int first;
  int last;
  Matrices terms;
};

// A way to turn a convolution into matrix products: the tiles of its input and its weights become
// terms, whose products become the tiles of its output. Each map is linear, and its adjoint carries
// the gradient back.
struct Method {
  int tile_side;
  // With one term, a row of it holds all the taps.
  int terms;
  void (*read_input)(const ConvolutionShape&, const float* map, const TileRange&);
  void (*add_input_gradient)(const ConvolutionShape&, const TileRange&, float* map);
  void (*write_output)(const ConvolutionShape&, const TileRange&, float* map);
  void (*read_output_gradient)(const ConvolutionShape&, const float* map, const TileRange&);
  // These take one strip of terms that are [input channels, filters], or else `transposed`. Here,
  // each tap of a lone term counts as a term.
  void (*read_weights)(const ConvolutionShape&, const float* weights, bool transposed, int strip,
                       const Matrices&);
  void (*write_weight_gradient)(const ConvolutionShape&, const Matrices&, int strip,
                                float* gradient);
};

// One image's map.
struct MapShape {
  int64_t size() const { return int64_t{side} * side * pitch; }

  int side;
  int pitch;
};

// (value - mean) * scale + shift, with one of each for each channel.
struct Affine {
  const float* mean;
  const float* scale;
  const float* shift;
};

// A window of `size` moves by 2, from `size` - 2 before the edge.
struct Pooling {
  int size;
  int output_side;
};

struct Kernels {
  // The floats of a vector.
  int lanes;
  void (*multiply)(const Product&);
  // For any convolution.
  const Method* patches;
  // For those of 3 by 3 that keep the map's size: on any map, and on one of 2 by 2.
  const Method* winograd;
  const Method* tiny_winograd;

  // `shortcut` may be null, and `output` may be `raw`. Like all of these, it passes NaN on.
  void (*activate)(MapShape, const float* raw, Affine, const float* shortcut, bool relu,
                   float* output);
  void (*pool)(MapShape, Pooling, const float* map, float* output);
  // Gives each window's gradient to its first maximum.
  void (*unpool)(MapShape, Pooling, const float* map, const float* output,
                 const float* output_gradient, float* gradient);
  // Fills [2, pitch] with each channel's mean and its sum of squares about that.
  void (*measure)(MapShape, const float* raw, float* moments);
  // Clears the gradient where `active`, if it is not null, is 0. Fills [2, pitch] with the sums of
  // the gradient and of gradient * (raw - mean).
  void (*gate)(MapShape, const float* active, const float* raw, const float* mean, float* gradient,
               float* sums);
  // gradient = gradient * scale + correction(raw). Without `raw` there is no correction.
  void (*rescale)(MapShape, const float* scale, const float* raw, Affine correction,
                  float* gradient);
  void (*add)(int64_t count, float factor, const float* values, float* sums);
};

// Those that this processor can run, the fastest first.
std::span<const Kernels* const> SupportedKernels();

}  // namespace erode::cpu
