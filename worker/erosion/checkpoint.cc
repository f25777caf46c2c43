#include "worker/erosion/checkpoint.h"

#include <nlohmann/json.hpp>

#include "common/files.h"
#include "common/status.h"
#include "worker/models/dtype.h"

namespace erode {
namespace {

absl::Status WriteWeights(const Model& model, const Damage& damage, v1::Dtype dtype,
                          const std::filesystem::path& path) {
  const std::vector<TensorInfo>& tensors = model.anatomy().tensors;
  ERODE_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  ERODE_RETURN_IF_ERROR(file.Append(SafetensorsHeader(tensors, dtype)));
  std::string bytes;
  for (int index = 0; index < std::ssize(tensors); ++index) {
    bytes.resize(tensors[index].size() * TraitsOf(dtype).bytes);
    damage.Write(index, dtype, reinterpret_cast<std::byte*>(bytes.data()));
    ERODE_RETURN_IF_ERROR(file.Append(bytes));
  }
  return file.Commit();
}

}  // namespace

absl::Status WriteCheckpoint(const Model& model, const Damage& damage, v1::Dtype dtype,
                             const std::map<std::string, std::string>& files,
                             const std::filesystem::path& folder) {
  if (std::filesystem::exists(folder) &&
      (!std::filesystem::is_directory(folder) || !std::filesystem::is_empty(folder))) {
    return BadInput(folder.string(), " is not an empty folder");
  }
  ERODE_RETURN_IF_ERROR(CreateFolder(folder));
  ERODE_RETURN_IF_ERROR(WriteWeights(model, damage, dtype, folder / "model.safetensors"));
  ERODE_RETURN_IF_ERROR(model.CheckUntouched());
  for (const auto& [name, content] : files) {
    if (name != "config.json") ERODE_RETURN_IF_ERROR(WriteFile(folder / name, content));
  }
  return WriteFile(folder / "config.json", files.at("config.json"));
}

absl::StatusOr<std::map<std::string, std::string>> DescribeFolder(const ModelFolder& model,
                                                                  v1::Dtype dtype) {
  std::map<std::string, std::string> files;
  for (const char* name : {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
                           "generation_config.json", "chat_template.jinja"}) {
    if (!std::filesystem::exists(model.path() / name)) continue;
    ERODE_ASSIGN_OR_RETURN(files[name], ReadFile(model.path() / name));
  }
  ERODE_ASSIGN_OR_RETURN(const std::string text, ReadFile(model.path() / "config.json"));
  ERODE_RETURN_IF_ERROR(model.CheckUntouched());
  // transformers loads weights as the type that this names, which could round the damage away.
  auto config = nlohmann::ordered_json::parse(text);
  config["dtype"] = TraitsOf(dtype).torch_name;
  config["torch_dtype"] = TraitsOf(dtype).torch_name;
  files["config.json"] = config.dump(2) + "\n";
  return files;
}

}  // namespace erode
