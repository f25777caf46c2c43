#include "worker/models/image/cpu/loops/loops.h"
#include "worker/models/image/cpu/loops/weights.h"
#include "worker/models/image/cpu/loops/winograd_schemes.h"

namespace erode::cpu::ERODE_ISA {
namespace {

// Once this is unrolled, coefficients of 0 and 1 cost no multiplication.
template <size_t Size>
ERODE_KERNEL Floats Dot(const std::array<double, Size>& coefficients,
                        const std::array<Floats, Size>& values) {
  Floats sum = -Floats{};
#pragma GCC unroll 6
  for (size_t i = Size; i > 0; --i) {
    if (coefficients[i - 1] != 0) sum += static_cast<float>(coefficients[i - 1]) * values[i - 1];
  }
  return sum;
}

// Passes Matrix * square * Matrix^T to `store`, where `load` gives the square.
template <const auto& Matrix, typename Loader, typename Storer>
[[gnu::flatten]] ERODE_KERNEL void Transform(Loader load, Storer store) {
  constexpr int kTo = Matrix.size();
  constexpr int kFrom = Matrix[0].size();
  std::array<std::array<Floats, kFrom>, kTo> half;
#pragma GCC unroll 6
  for (int x = 0; x < kFrom; ++x) {
    std::array<Floats, kFrom> column;
#pragma GCC unroll 6
    for (int y = 0; y < kFrom; ++y) column[y] = load(y, x);
#pragma GCC unroll 6
    for (int y = 0; y < kTo; ++y) half[y][x] = Dot(Matrix[y], column);
  }
#pragma GCC unroll 6
  for (int y = 0; y < kTo; ++y) {
#pragma GCC unroll 6
    for (int x = 0; x < kTo; ++x) store(y, x, Dot(Matrix[x], half[y]));
  }
}

// A vector of channels in a square of a map, which may reach past its edges.
struct Window {
  ERODE_KERNEL bool Has(int y, int x) const {
    return Inside(top + y, side) && Inside(left + x, side);
  }
  ERODE_KERNEL int64_t At(int y, int x) const {
    return corner + (((y * int64_t{side}) + x) * pitch);
  }

  int top;
  int left;
  int side;
  int pitch;
  int64_t corner;
};

template <typename Scheme>
struct Winograd {
  static constexpr int kPoints = Scheme::kInput.size();
  static constexpr int kTileSide = Scheme::kOutput.size();
  static constexpr int kInputMargin = (Scheme::kInput[0].size() - kTileSide) / 2;
  static constexpr auto kInputAdjoint = Transposed(Scheme::kInput);
  static constexpr auto kWeightsAdjoint = Transposed(Scheme::kWeights);
  static constexpr auto kOutputAdjoint = Transposed(Scheme::kOutput);

  ERODE_KERNEL static auto TermLoader(const float* terms, int64_t stride) {
    return [=](int y, int x) { return Load(terms + (((y * kPoints) + x) * stride)); };
  }

  ERODE_KERNEL static auto TermStorer(float* terms, int64_t stride) {
    return [=](int y, int x, Floats term) { Store(term, terms + (((y * kPoints) + x) * stride)); };
  }

  // Calls `visit` with each vector of each tile, and its place in the first term.
  template <typename Visitor>
  ERODE_KERNEL static void ForEachWindow(ConvolutionShape shape, TileRange tiles, int margin,
                                         int pitch, Visitor visit) {
    for (int tile = tiles.first; tile < tiles.last; ++tile) {
      const int top = (tile / shape.tiles * kTileSide) - margin;
      const int left = (tile % shape.tiles * kTileSide) - margin;
      const int64_t corner = ((int64_t{top} * shape.side) + left) * pitch;
      float* terms = tiles.terms.values + ((tile - tiles.first) * tiles.terms.row);
      for (int c = 0; c < pitch; c += kLanes) {
        visit(Window{top, left, shape.side, pitch, corner + c}, terms + c, tiles.terms.term);
      }
    }
  }

  template <const auto& Matrix>
  ERODE_KERNEL static void FromMap(const ConvolutionShape& shape, const float* map,
                                   const TileRange& tiles, int margin, int pitch) {
    ForEachWindow(shape, tiles, margin, pitch, [map](Window window, float* terms, int64_t stride) {
      const auto load = [&](int y, int x) {
        return window.Has(y, x) ? Load(map + window.At(y, x)) : Floats{};
      };
      Transform<Matrix>(load, TermStorer(terms, stride));
    });
  }

  template <const auto& Matrix, bool Adds>
  ERODE_KERNEL static void ToMap(const ConvolutionShape& shape, const TileRange& tiles, float* map,
                                 int margin, int pitch) {
    ForEachWindow(shape, tiles, margin, pitch, [map](Window window, float* terms, int64_t stride) {
      Transform<Matrix>(TermLoader(terms, stride), [&](int y, int x, Floats values) {
        if (!window.Has(y, x)) return;
        float* pixel = map + window.At(y, x);
        Store(Adds ? Load(pixel) + values : values, pixel);
      });
    });
  }

  static void ReadInput(const ConvolutionShape& shape, const float* map, const TileRange& tiles) {
    FromMap<Scheme::kInput>(shape, map, tiles, kInputMargin, shape.input_pitch);
  }

  static void AddInputGradient(const ConvolutionShape& shape, const TileRange& tiles, float* map) {
    ToMap<kInputAdjoint, /*Adds=*/true>(shape, tiles, map, kInputMargin, shape.input_pitch);
  }

  static void WriteOutput(const ConvolutionShape& shape, const TileRange& tiles, float* map) {
    ToMap<Scheme::kOutput, /*Adds=*/false>(shape, tiles, map, 0, shape.pitch);
  }

  static void ReadOutputGradient(const ConvolutionShape& shape, const float* map,
                                 const TileRange& tiles) {
    FromMap<kOutputAdjoint>(shape, map, tiles, 0, shape.pitch);
  }

  static void Spread(const ConvolutionShape& /*shape*/, const Floats* taps, float* terms,
                     int64_t stride) {
    Transform<Scheme::kWeights>([&](int y, int x) { return taps[(y * 3) + x]; },
                                TermStorer(terms, stride));
  }

  static void Collect(const ConvolutionShape& /*shape*/, const float* terms, int64_t stride,
                      Floats* taps) {
    Transform<kWeightsAdjoint>(TermLoader(terms, stride),
                               [&](int y, int x, Floats tap) { taps[(y * 3) + x] = tap; });
  }

  static constexpr Method kMethod = {
      .tile_side = kTileSide,
      .terms = kPoints * kPoints,
      .read_input = ReadInput,
      .add_input_gradient = AddInputGradient,
      .write_output = WriteOutput,
      .read_output_gradient = ReadOutputGradient,
      .read_weights = ReadWeights<Winograd>,
      .write_weight_gradient = WriteWeightGradient<Winograd>,
  };
};

}  // namespace

constinit const Method kWinograd = Winograd<FourOutputs>::kMethod;
constinit const Method kTinyWinograd = Winograd<TwoOutputs>::kMethod;

}  // namespace erode::cpu::ERODE_ISA
