#include "worker/models/image/batch.h"

#include <algorithm>
#include <array>
#include <cstring>

#include <ATen/Parallel.h>
#include <ATen/ops/_upsample_bilinear2d_aa.h>
#include <ATen/ops/empty.h>

namespace erode {
namespace {

constexpr int64_t kColours = 3;
constexpr int64_t kMaxSize = 512;
constexpr int64_t kPixelsForAThread = 1 << 15;

// What each value of each colour goes into the network as.
using Palette = std::array<std::array<float, 256>, kColours>;

Palette PaletteOf(const v1::ImageNetwork& network) {
  Palette palette;
  for (int colour = 0; colour < kColours; ++colour) {
    for (int value = 0; float& entry : palette[colour]) {
      entry =
          ((static_cast<float>(value++) / 255) - network.mean(colour)) / network.deviation(colour);
    }
  }
  return palette;
}

// Which pixel of an image goes to the top left corner, before any flip.
struct Window {
  int64_t top = 0;
  int64_t left = 0;
  bool flipped = false;
};

Window DrawWindow(StreamKey key, uint32_t place, int64_t size) {
  const int64_t reach = size / 8;
  const auto shift = [&](int64_t bits) { return ((bits * ((2 * reach) + 1)) >> 32) - reach; };
  const Words bits = Threefry(key, {place, 0});
  return {shift(bits.first), shift(bits.second), (Threefry(key, {place, 1}).first & 1) != 0};
}

void Paint(const uint8_t* image, int64_t size, Window window, const Palette& palette,
           float* output) {
  constexpr std::array<uint8_t, kColours> kBlack{};
  for (int64_t row = window.top; row < window.top + size; ++row) {
    for (int64_t step = 0; step < size; ++step) {
      const int64_t column = window.left + (window.flipped ? size - 1 - step : step);
      const bool inside = std::min(row, column) >= 0 && std::max(row, column) < size;
      const uint8_t* pixel = inside ? image + (((row * size) + column) * kColours) : kBlack.data();
      for (int colour = 0; colour < kColours; ++colour) *output++ = palette[colour][pixel[colour]];
    }
  }
}

at::Tensor Gather(const v1::EncodedImages& images, std::span<const int32_t> indexes) {
  const int64_t size = images.size();
  const int64_t bytes = size * size * kColours;
  at::Tensor pixels = at::empty({std::ssize(indexes), size, size, kColours}, at::kByte);
  for (auto* next = pixels.data_ptr<uint8_t>(); const int32_t index : indexes) {
    std::memcpy(next, images.pixels().data() + (index * bytes), bytes);
    next += bytes;
  }
  return pixels;
}

}  // namespace

bool IsSound(const v1::EncodedImages& images, int classes) {
  const int64_t size = images.size();
  const int count = images.labels_size();
  return size >= 1 && size <= kMaxSize &&
         std::ssize(images.pixels()) == count * size * size * kColours &&
         std::ranges::all_of(images.labels(),
                             [&](int32_t label) { return label >= 0 && label < classes; }) &&
         (images.numbers().empty() || images.numbers_size() == count) &&
         (images.files().empty() || images.files_size() == count);
}

at::Tensor ResizeImages(const at::Tensor& pixels, int size) {
  if (pixels.size(1) == size && pixels.size(2) == size) return pixels.contiguous();
  return at::_upsample_bilinear2d_aa(pixels.contiguous().permute({0, 3, 1, 2}), {size, size},
                                     /*align_corners=*/false, std::nullopt, std::nullopt)
      .permute({0, 2, 3, 1})
      .contiguous();
}

at::Tensor MakeImageBatch(const v1::ImageNetwork& network, const v1::EncodedImages& images,
                          std::span<const int32_t> indexes, std::optional<StreamKey> augmentation) {
  const int64_t size = network.size();
  const int64_t values = size * size * kColours;
  const at::Tensor pixels = ResizeImages(Gather(images, indexes), network.size());
  at::Tensor batch = at::empty(pixels.sizes(), at::kFloat);
  const Palette palette = PaletteOf(network);
  const auto* from = pixels.const_data_ptr<uint8_t>();
  auto* to = batch.data_ptr<float>();
  const int64_t grain = 1 + (kPixelsForAThread / (size * size));
  at::parallel_for(0, std::ssize(indexes), grain, [&](int64_t first, int64_t last) {
    for (int64_t place = first; place < last; ++place) {
      const Window window = augmentation ? DrawWindow(*augmentation, place, size) : Window();
      Paint(from + (place * values), size, window, palette, to + (place * values));
    }
  });
  return batch;
}

}  // namespace erode
