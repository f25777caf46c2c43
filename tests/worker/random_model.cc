#include "tests/worker/random_model.h"

#include <unistd.h>

#include <fstream>

#include "worker/erosion/random.h"
#include "worker/models/dtype.h"

namespace erode {

ModelFolder RandomModel(std::string_view config, v1::Dtype dtype) {
  const std::vector<TensorInfo> tensors =
      ExpectedLayout(ReadDecoderConfig(config).value()).anatomy.tensors;
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("erode-model-" + std::to_string(getpid()));
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "config.json") << config;
  std::ofstream(folder / "tokenizer.json") << "{}";

  std::ofstream file(folder / "model.safetensors", std::ios::binary);
  file << SafetensorsHeader(tensors, dtype);
  for (uint32_t number = 0; const TensorInfo& tensor : tensors) {
    const float mean = tensor.part == Part::kNorm && !tensor.is_bias ? 1 : 0;
    const float sigma = 1 / std::sqrt(static_cast<float>(tensor.shape.back()));
    std::vector<float> values(tensor.size());
    for (uint32_t i = 0; i < values.size(); ++i) {
      values[i] = mean + (sigma * Uniform(Threefry({number, 0}, {i, 0}).first));
    }
    std::vector<std::byte> bytes(values.size() * TraitsOf(dtype).bytes);
    Narrow(dtype, values, bytes.data());
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    ++number;
  }
  file.close();

  // The mapping outlives the files.
  absl::StatusOr<ModelFolder> model = ModelFolder::Open(folder);
  std::filesystem::remove_all(folder);
  return std::move(model).value();
}

}  // namespace erode
