#include "worker/models/image/folder.h"

#include <fcntl.h>

#include <array>
#include <charconv>
#include <cmath>
#include <regex>
#include <vector>

#include <absl/strings/strip.h>
#include <nlohmann/json.hpp>

#include "common/data_roots.h"
#include "common/files.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/models/dtype.h"
#include "worker/models/image/graph.h"
#include "worker/models/image/recognition.h"
#include "worker/models/weight_limits.h"

namespace erode {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr size_t kMaxConfigBytes = 16 << 20;
// From this size on, timm slides a VGG's dense layers over the last map.
constexpr int kSlidingSize = 256;

absl::StatusOr<fs::path> FindWeights(const fs::path& folder) {
  if (MayExist(folder / "model.safetensors")) return folder / "model.safetensors";
  ERODE_ASSIGN_OR_RETURN(const Descriptor opened, Descriptor::Open(folder, O_PATH));
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(PathOf(opened))) {
    const fs::path name = entry.path().filename();
    if (name.extension() == ".safetensors" && !name.native().starts_with('.')) {
      found.push_back(folder / name);
    }
  }
  if (found.size() == 1) return found.front();
  return BadInput(folder.string(), " has no model.safetensors; save the model's state_dict under ",
                  "that name, as one safetensors file");
}

// PyTorch's wrappers for several GPUs and for compiling put their own names first.
StoredTensors Unwrapped(const StoredTensors& tensors) {
  StoredTensors unwrapped;
  for (const auto& [name, tensor] : tensors) {
    std::string_view inner = name;
    while (absl::ConsumePrefix(&inner, "module.") || absl::ConsumePrefix(&inner, "_orig_mod.")) {
    }
    unwrapped.emplace(inner, tensor);
  }
  return unwrapped;
}

absl::StatusOr<Json> ReadConfig(const fs::path& folder) {
  if (!MayExist(folder / "config.json")) return Json::object();
  ERODE_ASSIGN_OR_RETURN(const std::string text, ReadFile(folder / "config.json", kMaxConfigBytes));
  Json config = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!config.is_object()) return BadInput("is not a JSON object");
  return config;
}

// Some of timm's variants have just the tensors of a plain model, and compute something else.
absl::Status CheckVariant(const Json& config) {
  if (config.contains("model_type")) {
    return BadInput("this is a transformers model, of type ",
                    Quoted(config["model_type"].get<std::string>()),
                    ", and `train` with a source takes a VGG or ResNet of timm or torchvision");
  }
  static const std::regex plain(R"(vgg\d+(_bn)?|(wide_|tv_|ssl_|swsl_)?resnet\d+(_2)?)");
  const std::string name = config.value("architecture", "resnet18");
  if (name.size() > 64 || !std::regex_match(name, plain)) {
    return BadInput("architecture: ", Quoted(name), " is not a plain VGG or ResNet");
  }
  if (const std::string pooling = config.value("global_pool", "avg"); pooling != "avg") {
    return BadInput("global_pool: ", Quoted(pooling), " is not supported");
  }
  const Json arguments = config.value("model_args", Json::object());
  for (const auto& [key, value] : arguments.items()) {
    if (key == "num_classes" || key.starts_with("drop_")) continue;
    return BadInput("model_args: ", Quoted(key), " is not supported");
  }
  return absl::OkStatus();
}

absl::Status ReadColours(const Json& settings, const std::string& key, float above,
                         google::protobuf::RepeatedField<float>& colours) {
  if (!settings.contains(key)) return absl::OkStatus();
  const auto is_sound = [&](const Json& value) {
    return value.is_number() && std::isfinite(value.get<float>()) && value.get<float>() > above;
  };
  const Json& values = settings[key];
  if (!values.is_array() || values.size() != 3 || !std::ranges::all_of(values, is_sound)) {
    return BadInput(key, ": needs a number for each of red, green and blue");
  }
  for (int colour = 0; colour < 3; ++colour) colours[colour] = values[colour].get<float>();
  return absl::OkStatus();
}

absl::Status ReadInput(const Json& config, std::optional<int> size, v1::ImageNetwork& network) {
  // Older versions of timm keep these at the top.
  const Json& settings = config.contains("pretrained_cfg") ? config["pretrained_cfg"] : config;
  if (size.has_value()) {
    network.set_size(*size);
  } else if (settings.contains("input_size")) {
    const Json& shape = settings["input_size"];
    if (!shape.is_array() || shape.size() != 3 || shape[1] != shape[2] || shape[1] < 4 ||
        shape[1] > 512) {
      return BadInput("input_size: is not a square with a side from 4 to 512; give `images.size`");
    }
    network.set_size(shape[1].get<int>());
  }
  ERODE_RETURN_IF_ERROR(ReadColours(settings, "mean", -INFINITY, *network.mutable_mean()));
  return ReadColours(settings, "std", 0, *network.mutable_deviation());
}

void ReadClasses(const Json& config, v1::StoredModel& model) {
  const Json names = config.value("label_names", Json());
  const int outputs = model.network().layers().rbegin()->channels();
  if (!names.is_array() || std::ssize(names) != outputs) return;
  for (const Json& name : names) {
    model.mutable_vocabulary()->add_classes(Printable(name.get<std::string>()));
  }
}

absl::StatusOr<v1::StoredModel> Read(const fs::path& folder, std::optional<int> size) {
  const auto in_config = [](auto read) {
    return At("config.json", Catching(absl::StatusCode::kInvalidArgument, read));
  };
  ERODE_ASSIGN_OR_RETURN(const Json config, in_config([&] { return ReadConfig(folder); }));
  ERODE_RETURN_IF_ERROR(in_config([&] { return CheckVariant(config); }));
  ERODE_ASSIGN_OR_RETURN(const fs::path file, FindWeights(folder));
  ERODE_ASSIGN_OR_RETURN(const StoredTensors mapped, MapSafetensors(file));
  const StoredTensors tensors = Unwrapped(mapped);
  v1::StoredModel model;
  v1::ImageNetwork& network = *model.mutable_network();
  ERODE_ASSIGN_OR_RETURN(network, At(file.filename().string(), RecognizeNetwork(tensors)));
  ERODE_RETURN_IF_ERROR(in_config([&] {
    ReadClasses(config, model);
    return ReadInput(config, size, network);
  }));
  const auto hidden = tensors.find("pre_logits.fc1.weight");
  if (hidden != tensors.end() && hidden->second.shape.size() == 4 &&
      network.size() >= kSlidingSize) {
    return BadInput("erode runs timm's VGG only on images smaller than ", kSlidingSize);
  }
  ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(network));
  ERODE_RETURN_IF_ERROR(CheckWeightCount(graph.anatomy(), kMaxImageWeights));
  for (const TensorInfo& tensor : graph.anatomy().tensors) {
    const StoredTensor& stored = tensors.at(tensor.name);
    std::string& bytes = *model.add_tensors();
    bytes.resize(tensor.size() * sizeof(float));
    Widen(stored.dtype.value_or(v1::DTYPE_FP32), stored.bytes.data(),
          {reinterpret_cast<float*>(bytes.data()), static_cast<size_t>(tensor.size())});
  }
  return model;
}

// With no more digits than a float needs.
std::vector<double> Shortest(const google::protobuf::RepeatedField<float>& values) {
  std::vector<double> numbers;
  for (const float value : values) {
    std::array<char, 32> digits{};
    std::to_chars(digits.data(), digits.data() + digits.size() - 1, value);
    numbers.push_back(std::stod(digits.data()));
  }
  return numbers;
}

nlohmann::ordered_json Describe(const v1::ImageLayer& layer) {
  const int pooling = layer.pooling() == v1::ImageLayer::POOLING_MAX_2 ? 2 : 3;
  return {{"name", layer.name()},
          {"input", layer.input()},
          {"channels", layer.channels()},
          {"dense", layer.dense()},
          {"kernel", layer.kernel()},
          {"stride", layer.stride()},
          {"padding", layer.padding()},
          {"norm", layer.norm().empty() ? Json() : Json(layer.norm())},
          {"shortcut", layer.has_shortcut() ? Json(layer.shortcut()) : Json()},
          {"relu", layer.relu()},
          {"max_pool",
           layer.pooling() == v1::ImageLayer::POOLING_UNSPECIFIED ? Json() : Json(pooling)}};
}

}  // namespace

absl::StatusOr<v1::StoredModel> ReadImageModel(const fs::path& folder, std::optional<int> size) {
  absl::StatusOr<v1::StoredModel> model = Read(folder, size);
  if (absl::IsNotFound(model.status()) || absl::IsPermissionDenied(model.status())) {
    return BadInput(model.status().message());
  }
  return model;
}

std::map<std::string, std::string> DescribeImageModel(const v1::StoredModel& model) {
  const v1::ImageNetwork& network = model.network();
  const auto& classes = model.vocabulary().classes();
  nlohmann::ordered_json config = {{"num_classes", classes.size()},
                                   {"label_names", std::vector(classes.begin(), classes.end())},
                                   {"pretrained_cfg",
                                    {{"input_size", {3, network.size(), network.size()}},
                                     {"mean", Shortest(network.mean())},
                                     {"std", Shortest(network.deviation())}}}};
  for (const v1::ImageLayer& layer : network.layers()) config["layers"].push_back(Describe(layer));
  return {{"config.json", config.dump(2) + "\n"}};
}

}  // namespace erode
