// The vectors of the instruction set that this folder is being compiled for.
//
// Nothing here may call an inline function from outside its namespace, unless that is sure to be
// inlined: the linker could keep this copy of it for processors that lack the instructions.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "worker/models/image/cpu/kernels.h"
#include "worker/models/kernel.h"

namespace erode::cpu::ERODE_ISA {

inline constexpr int kLanes = ERODE_LANES;

using Floats = float __attribute__((vector_size(kLanes * 4)));

ERODE_KERNEL Floats Load(const float* from) {
  Floats values;
  __builtin_memcpy(&values, from, sizeof values);
  return values;
}

ERODE_KERNEL void Store(Floats values, float* to) { __builtin_memcpy(to, &values, sizeof values); }

// Where a column lies in its row.
ERODE_KERNEL int64_t ColumnOffset(const Matrices& matrices, int64_t column) {
  return (column / kStrip * matrices.strip) + (column % kStrip);
}

ERODE_KERNEL bool Inside(int index, int size) { return index >= 0 && index < size; }

template <int First, int... Lane>
ERODE_KERNEL Floats Interleave(Floats a, Floats b, std::integer_sequence<int, Lane...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (First + (Lane / 2) + (Lane % 2 * kLanes))...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){(First + (Lane / 2) + (Lane % 2 * kLanes))...});
#endif
}

// Passes the columns of the square whose rows `load` gives to `store`.
template <typename Loader, typename Storer>
ERODE_KERNEL void Transpose(Loader load, Storer store) {
  constexpr std::make_integer_sequence<int, kLanes> kEachLane;
  std::array<Floats, kLanes> rows;
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) rows[i] = load(i);
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    const std::array<Floats, kLanes> before = rows;
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      const Floats a = before[i / 2];
      const Floats b = before[(i + kLanes) / 2];
      rows[i] =
          i % 2 == 0 ? Interleave<0>(a, b, kEachLane) : Interleave<kLanes / 2>(a, b, kEachLane);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) store(i, rows[i]);
}

}  // namespace erode::cpu::ERODE_ISA
