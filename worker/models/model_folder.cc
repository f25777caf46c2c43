#include "worker/models/model_folder.h"

#include <set>

#include <nlohmann/json.hpp>

#include "common/data_roots.h"
#include "common/files.h"
#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/models/fingerprint.h"

namespace erode {
namespace {

absl::StatusOr<std::set<std::string>> WeightFiles(const std::filesystem::path& folder) {
  if (MayExist(folder / "model.safetensors")) {
    return std::set<std::string>{"model.safetensors"};
  }
  const std::filesystem::path index = folder / "model.safetensors.index.json";
  if (!MayExist(index)) {
    return BadInput(folder.string(), " has no model.safetensors; save the model as safetensors");
  }
  ERODE_ASSIGN_OR_RETURN(const std::string text, ReadFile(index));
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.contains("weight_map")) return BadInput(index.string(), ": has no weight_map");
  std::set<std::string> names;
  for (const auto& name : json["weight_map"]) {
    if (!name.is_string() || name.get<std::string>().find('/') != std::string::npos) {
      return BadInput(index.string(), ": ", Printable(name.dump()), " is not a file's name");
    }
    names.insert(name.get<std::string>());
  }
  return names;
}

}  // namespace

absl::StatusOr<ModelFolder> ModelFolder::Open(const std::filesystem::path& path) {
  ModelFolder model;
  model.path_ = path;
  const absl::Status status = model.Load();
  if (absl::IsNotFound(status) || absl::IsPermissionDenied(status))
    return BadInput(status.message());
  ERODE_RETURN_IF_ERROR(status);
  return model;
}

absl::Status ModelFolder::Load() {
  if (!std::filesystem::is_directory(path_)) return BadInput(path_.string(), " is not a folder");
  ERODE_RETURN_IF_ERROR(Watch("config.json"));
  ERODE_ASSIGN_OR_RETURN(const std::string config, ReadFile(path_ / "config.json"));
  ERODE_ASSIGN_OR_RETURN(config_, At("config.json", ReadDecoderConfig(config)));
  ERODE_RETURN_IF_ERROR(Watch("tokenizer.json"));
  ERODE_RETURN_IF_ERROR(MapWeights());
  ERODE_ASSIGN_OR_RETURN(layout_, LayOutDecoder(config_, stored_));

  Sha256 hash;
  for (const auto& [name, stamp] : stamps_) {
    ERODE_ASSIGN_OR_RETURN(const std::string digest, FileFingerprint(path_ / name));
    hash.Update(digest);
  }
  fingerprint_ = hash.Finish();
  return CheckUntouched();
}

absl::Status ModelFolder::Watch(const std::string& name) {
  ERODE_ASSIGN_OR_RETURN(stamps_[name], FileStamp(path_ / name));
  return absl::OkStatus();
}

absl::Status ModelFolder::MapWeights() {
  ERODE_ASSIGN_OR_RETURN(const std::set<std::string> names, WeightFiles(path_));
  for (const std::string& name : names) {
    ERODE_RETURN_IF_ERROR(Watch(name));
    ERODE_ASSIGN_OR_RETURN(StoredTensors shard, MapSafetensors(path_ / name));
    stored_.merge(shard);
    if (!shard.empty()) return BadInput("two shards hold tensor ", Quoted(shard.begin()->first));
  }
  return absl::OkStatus();
}

absl::Status ModelFolder::CheckUntouched() const {
  for (const auto& [name, stamp] : stamps_) {
    if (FileStamp(path_ / name).value_or("") == stamp) continue;
    return absl::AbortedError(
        absl::StrCat((path_ / name).string(), " changed while it was in use"));
  }
  return absl::OkStatus();
}

}  // namespace erode
