#include "worker/models/safetensors.h"

#include <cstring>

#include <nlohmann/json.hpp>

#include "common/mapped_file.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/models/dtype.h"

namespace erode {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;

absl::StatusOr<StoredTensor> ReadEntry(const nlohmann::json& entry,
                                       std::span<const std::byte> data) {
  StoredTensor tensor;
  entry.at("dtype").get_to(tensor.type_name);
  entry.at("shape").get_to(tensor.shape);
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>();
  if (begin > end || end > data.size()) return BadInput("lies past the end; the file is cut short");
  tensor.bytes = data.subspan(begin, end - begin);
  for (const v1::Dtype dtype : {v1::DTYPE_FP32, v1::DTYPE_BF16, v1::DTYPE_FP16}) {
    if (TraitsOf(dtype).safetensors_name != tensor.type_name) continue;
    tensor.dtype = dtype;
    auto expected = static_cast<double>(TraitsOf(dtype).bytes);
    for (const int64_t extent : tensor.shape) expected *= static_cast<double>(extent);
    if (expected != static_cast<double>(tensor.bytes.size())) {
      return BadInput("has ", tensor.bytes.size(), " bytes, and its shape needs ", expected);
    }
  }
  return tensor;
}

absl::StatusOr<StoredTensors> ReadHeader(std::span<const std::byte> file,
                                         const std::shared_ptr<const void>& mapping) {
  uint64_t size = 0;
  std::memcpy(&size, file.data(), sizeof size);
  file = file.subspan(sizeof size);
  if (size > std::min<uint64_t>(file.size(), kMaxHeaderBytes)) {
    return BadInput("is not a safetensors file; it may be a Git LFS pointer or cut short");
  }
  const auto header =
      nlohmann::json::parse(std::string_view(reinterpret_cast<const char*>(file.data()), size));
  StoredTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    ERODE_ASSIGN_OR_RETURN(tensors[name], At(Quoted(name), ReadEntry(entry, file.subspan(size))));
    tensors[name].mapping = mapping;
  }
  return tensors;
}

}  // namespace

absl::StatusOr<StoredTensors> MapSafetensors(const std::filesystem::path& path) {
  ERODE_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  if (file.bytes.size() < sizeof(uint64_t))
    return BadInput(path.string(), ": is empty or cut short");
  return At(path.string(), Catching(absl::StatusCode::kInvalidArgument, [&] {
              return ReadHeader(std::as_bytes(std::span(file.bytes)), file.mapping);
            }));
}

std::string SafetensorsHeader(absl::Span<const TensorInfo> tensors, v1::Dtype dtype) {
  nlohmann::json header = {{"__metadata__", {{"format", "pt"}}}};
  uint64_t offset = 0;
  for (const TensorInfo& tensor : tensors) {
    const uint64_t end = offset + (tensor.size() * TraitsOf(dtype).bytes);
    header[tensor.name] = {{"dtype", TraitsOf(dtype).safetensors_name},
                           {"shape", tensor.shape},
                           {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t size = text.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + text;
}

}  // namespace erode
