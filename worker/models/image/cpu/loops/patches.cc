// A convolution as one product. A tile is a pixel of the output, and its row is all that it sees.
#include "worker/models/image/cpu/loops/loops.h"
#include "worker/models/image/cpu/loops/weights.h"

namespace erode::cpu::ERODE_ISA {
namespace {

constexpr int64_t kPadding = -1;

// Calls `visit` with each tap's place in the terms, where each takes `tap_size`, and in the map.
template <typename Visitor>
ERODE_KERNEL void ForEachTap(ConvolutionShape shape, TileRange tiles, int tap_size, Visitor visit) {
  for (int tile = tiles.first; tile < tiles.last; ++tile) {
    const int top = (tile / shape.side * shape.stride) - shape.padding + shape.first_tap;
    const int left = (tile % shape.side * shape.stride) - shape.padding + shape.first_tap;
    float* tap = tiles.terms.values + ((tile - tiles.first) * tiles.terms.row);
    for (int y = top; y < top + shape.taps; ++y) {
      for (int x = left; x < left + shape.taps; ++x, tap += tap_size) {
        const bool inside = Inside(y, shape.input_side) && Inside(x, shape.input_side);
        visit(tap, inside ? ((int64_t{y} * shape.input_side) + x) * shape.input_pitch : kPadding);
      }
    }
  }
}

// The taps lie end to end, so each overwrites the spare lanes of the one before.
void ReadInput(const ConvolutionShape& shape, const float* map, const TileRange& tiles) {
  const int channels = shape.input_channels;
  ForEachTap(shape, tiles, channels, [&](float* tap, int64_t pixel) {
    for (int c = 0; c < channels; c += kLanes) {
      Store(pixel == kPadding ? Floats{} : Load(map + pixel + c), tap + c);
    }
  });
}

// Here each tap has whole strips.
void AddInputGradient(const ConvolutionShape& shape, const TileRange& tiles, float* map) {
  const int pitch = shape.input_pitch;
  ForEachTap(shape, tiles, pitch, [&](const float* tap, int64_t pixel) {
    if (pixel == kPadding) return;
    for (int c = 0; c < pitch; c += kLanes) {
      Store(Load(map + pixel + c) + Load(tap + c), map + pixel + c);
    }
  });
}

ERODE_KERNEL void CopyRows(int64_t rows, int width, const float* from, int64_t from_row, float* to,
                           int64_t to_row) {
  for (int64_t row = 0; row < rows; ++row, from += from_row, to += to_row) {
    for (int c = 0; c < width; c += kLanes) Store(Load(from + c), to + c);
  }
}

void WriteOutput(const ConvolutionShape& shape, const TileRange& tiles, float* map) {
  CopyRows(tiles.last - tiles.first, shape.pitch, tiles.terms.values, tiles.terms.row,
           map + (int64_t{tiles.first} * shape.pitch), shape.pitch);
}

void ReadOutputGradient(const ConvolutionShape& shape, const float* map, const TileRange& tiles) {
  CopyRows(tiles.last - tiles.first, shape.pitch, map + (int64_t{tiles.first} * shape.pitch),
           shape.pitch, tiles.terms.values, tiles.terms.row);
}

struct LiveTaps {
  // Calls `visit` with each of the kernel's taps and its term, or kPadding if it sees nothing else.
  template <typename Visitor>
  ERODE_KERNEL static void ForEach(const ConvolutionShape& shape, Visitor visit) {
    for (int tap = 0, y = -shape.first_tap; y < shape.kernel - shape.first_tap; ++y) {
      for (int x = -shape.first_tap; x < shape.kernel - shape.first_tap; ++x) {
        visit(tap++,
              Inside(y, shape.taps) && Inside(x, shape.taps) ? (y * shape.taps) + x : kPadding);
      }
    }
  }

  static void Spread(const ConvolutionShape& shape, const Floats* taps, float* terms,
                     int64_t stride) {
    // Padding times a weight is 0, unless that is not finite.
    Floats skipped = {};
    ForEach(shape, [&](int tap, int64_t term) {
      if (term == kPadding) {
        skipped += 0 * taps[tap];
      } else {
        Store(taps[tap], terms + (term * stride));
      }
    });
    Store(Load(terms) + skipped, terms);
  }

  static void Collect(const ConvolutionShape& shape, const float* terms, int64_t stride,
                      Floats* taps) {
    ForEach(shape, [&](int tap, int64_t term) {
      taps[tap] = term == kPadding ? Floats{} : Load(terms + (term * stride));
    });
  }
};

}  // namespace

constinit const Method kPatches = {
    .tile_side = 1,
    .terms = 1,
    .read_input = ReadInput,
    .add_input_gradient = AddInputGradient,
    .write_output = WriteOutput,
    .read_output_gradient = ReadOutputGradient,
    .read_weights = ReadWeights<LiveTaps>,
    .write_weight_gradient = WriteWeightGradient<LiveTaps>,
};

}  // namespace erode::cpu::ERODE_ISA
