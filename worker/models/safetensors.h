// The safetensors format: an 8-byte length, a JSON header, then the tensors' bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/types/span.h>

#include "erode/v1/spec.pb.h"
#include "worker/models/anatomy.h"

namespace erode {

// A tensor in a mapped file, which it keeps mapped.
struct StoredTensor {
  // As the file spells it.
  std::string type_name;
  // Set for the types that weights may have; `bytes` then matches the shape.
  std::optional<v1::Dtype> dtype;
  std::vector<int64_t> shape;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> mapping;
};

using StoredTensors = std::map<std::string, StoredTensor>;

// Maps a file read-only, and checks its header against its size.
absl::StatusOr<StoredTensors> MapSafetensors(const std::filesystem::path& path);

// All that comes before the bytes of `tensors`, when they follow in order as `dtype`.
std::string SafetensorsHeader(absl::Span<const TensorInfo> tensors, v1::Dtype dtype);

}  // namespace erode
