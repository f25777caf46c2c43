// What follows a convolution, on one image's map.
#include <algorithm>
#include <limits>

#include "worker/models/image/cpu/loops/loops.h"

namespace erode::cpu::ERODE_ISA {
namespace {

// Calls `visit` with the place of each vector, and its first channel.
template <typename Visitor>
ERODE_KERNEL void ForEachVector(MapShape shape, Visitor visit) {
  const int64_t size = shape.size();
  for (int64_t pixel = 0; pixel < size; pixel += shape.pitch) {
    for (int c = 0; c < shape.pitch; c += kLanes) visit(pixel + c, c);
  }
}

// Calls `visit` with the place of each vector of the output, and a function that passes the places
// of its window to another.
template <typename Visitor>
ERODE_KERNEL void ForEachWindow(MapShape shape, Pooling pooling, Visitor visit) {
  const int64_t row = int64_t{shape.side} * shape.pitch;
  int64_t output = 0;
  for (int bottom = 2; bottom <= 2 * pooling.output_side; bottom += 2) {
    for (int right = 2; right <= 2 * pooling.output_side; right += 2) {
      for (int c = 0; c < shape.pitch; c += kLanes, output += kLanes) {
        visit(output, [&](auto take) {
          for (int y = std::max(bottom - pooling.size, 0); y < std::min(bottom, shape.side); ++y) {
            for (int x = std::max(right - pooling.size, 0); x < std::min(right, shape.side); ++x) {
              take((y * row) + (int64_t{x} * shape.pitch) + c);
            }
          }
        });
      }
    }
  }
}

ERODE_KERNEL Floats Apply(Affine affine, Floats values, int c) {
  return ((values - Load(affine.mean + c)) * Load(affine.scale + c)) + Load(affine.shift + c);
}

ERODE_KERNEL void Accumulate(Floats values, float* sums) { Store(Load(sums) + values, sums); }

void Clear(float* values, int64_t count) { __builtin_memset(values, 0, count * sizeof(float)); }

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

}  // namespace

void Activate(MapShape shape, const float* raw, Affine affine, const float* shortcut, bool relu,
              float* output) {
  const Floats floor = Floats{} - (relu ? 0 : kInfinity);
  ForEachVector(shape, [&](int64_t at, int c) {
    Floats values = Apply(affine, Load(raw + at), c);
    if (shortcut != nullptr) values += Load(shortcut + at);
    Store(values < floor ? floor : values, output + at);
  });
}

void Pool(MapShape shape, Pooling pooling, const float* map, float* output) {
  ForEachWindow(shape, pooling, [&](int64_t to, auto for_each_place) {
    Floats most = Floats{} - kInfinity;
    for_each_place([&](int64_t at) {
      const Floats values = Load(map + at);
      most = values > most ? values : most;
      most = values != values ? values : most;  // NOLINT(misc-redundant-expression)
    });
    Store(most, output + to);
  });
}

void Unpool(MapShape shape, Pooling pooling, const float* map, const float* output,
            const float* output_gradient, float* gradient) {
  Clear(gradient, shape.size());
  ForEachWindow(shape, pooling, [&](int64_t from, auto for_each_place) {
    const Floats given = Load(output_gradient + from);
    Floats sought = Load(output + from);
    for_each_place([&](int64_t at) {
      const auto found = Load(map + at) == sought;
      Accumulate(found ? given : Floats{}, gradient + at);
      sought = found ? Floats{} + kNan : sought;
    });
  });
}

void Measure(MapShape shape, const float* raw, float* moments) {
  float* squares = moments + shape.pitch;
  Clear(moments, 2L * shape.pitch);
  ForEachVector(shape, [&](int64_t at, int c) { Accumulate(Load(raw + at), moments + c); });
  for (int c = 0; c < shape.pitch; ++c) moments[c] /= static_cast<float>(shape.side * shape.side);
  ForEachVector(shape, [&](int64_t at, int c) {
    const Floats deviation = Load(raw + at) - Load(moments + c);
    Accumulate(deviation * deviation, squares + c);
  });
}

void Gate(MapShape shape, const float* active, const float* raw, const float* mean, float* gradient,
          float* sums) {
  float* products = sums + shape.pitch;
  Clear(sums, 2L * shape.pitch);
  ForEachVector(shape, [&](int64_t at, int c) {
    Floats values = Load(gradient + at);
    if (active != nullptr) values = Load(active + at) <= 0 ? Floats{} : values;
    Store(values, gradient + at);
    Accumulate(values, sums + c);
    Accumulate(values * (Load(raw + at) - Load(mean + c)), products + c);
  });
}

void Rescale(MapShape shape, const float* scale, const float* raw, Affine correction,
             float* gradient) {
  ForEachVector(shape, [&](int64_t at, int c) {
    Floats values = Load(gradient + at) * Load(scale + c);
    if (raw != nullptr) values += Apply(correction, Load(raw + at), c);
    Store(values, gradient + at);
  });
}

void Add(int64_t count, float factor, const float* values, float* sums) {
  for (int64_t at = 0; at < count; ++at) sums[at] += factor * values[at];
}

}  // namespace erode::cpu::ERODE_ISA
