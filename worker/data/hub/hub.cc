#include "worker/data/hub/hub.h"

#include <array>
#include <format>
#include <set>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/log/log.h>
#include <absl/strings/escaping.h>
#include <absl/time/clock.h>
#include <nlohmann/json.hpp>

#include "common/files.h"
#include "common/status.h"
#include "worker/data/hub/cache.h"
#include "worker/data/hub/client.h"
#include "worker/data/hub/names.h"
#include "worker/data/hub/settings.h"

namespace erode {
namespace {

constexpr std::string_view kConfig = "config.json";
constexpr std::string_view kTokenizer = "tokenizer.json";
constexpr std::string_view kWeights = "model.safetensors";
constexpr std::string_view kShardIndex = "model.safetensors.index.json";
constexpr std::array kOptionalFiles = {"tokenizer_config.json", "special_tokens_map.json",
                                       "generation_config.json", "chat_template.jinja"};

using Report = std::function<void(std::string_view)>;

// Makes a file of the snapshot present, or returns false if it is not to be had.
using Obtain = absl::FunctionRef<absl::StatusOr<bool>(std::string_view file)>;

absl::Status NoConfig() {
  return BadInput("the hub has no ", kConfig,
                  " under this id and revision; check that they name a transformers model");
}

absl::StatusOr<std::set<std::string>> ReadShardNames(const std::filesystem::path& index) {
  ERODE_ASSIGN_OR_RETURN(const std::string text, ReadFile(index));
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto map = json.find("weight_map");
  if (map == json.end() || !map->is_object() || map->empty()) {
    return BadInput(kShardIndex, " has no weight_map; choose another revision or model");
  }
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : map->items()) {
    if (!shard.is_string() || !hub::IsInnerPath(shard.get<std::string>())) {
      return BadInput(kShardIndex, " does not name a file of the model for \"",
                      absl::CHexEscape(tensor), "\"; choose another revision or model");
    }
    shards.insert(shard.get<std::string>());
  }
  return shards;
}

absl::Status GatherWeights(const std::filesystem::path& snapshot, Obtain obtain) {
  ERODE_ASSIGN_OR_RETURN(const bool whole, obtain(kWeights));
  if (whole) return absl::OkStatus();
  ERODE_ASSIGN_OR_RETURN(const bool sharded, obtain(kShardIndex));
  if (!sharded) {
    return BadInput("the model has no safetensors weights; choose a revision that has them, or ",
                    "convert it with save_pretrained in transformers and give that folder");
  }
  ERODE_ASSIGN_OR_RETURN(const std::set<std::string> shards,
                         ReadShardNames(snapshot / kShardIndex));
  for (const std::string& shard : shards) {
    ERODE_ASSIGN_OR_RETURN(const bool found, obtain(shard));
    if (!found) {
      return BadInput("the model lacks ", shard, ", which ", kShardIndex,
                      " names; choose another revision or model");
    }
  }
  return absl::OkStatus();
}

// By the keys that timm and transformers give an image model, which has no tokenizer.
bool IsForImages(const std::filesystem::path& config) {
  const auto json =
      nlohmann::json::parse(ReadFile(config).value_or(""), nullptr, /*allow_exceptions=*/false);
  return json.contains("pretrained_cfg") || json.contains("input_size") ||
         json.contains("num_channels");
}

// Obtains every file that erode needs. Weights come last, so that an unusable model is refused
// early, and an interrupted fetch never passes for a whole one.
absl::Status Gather(const std::filesystem::path& snapshot, Obtain obtain) {
  ERODE_ASSIGN_OR_RETURN(const bool has_config, obtain(kConfig));
  if (!has_config) return NoConfig();
  if (IsForImages(snapshot / kConfig)) return GatherWeights(snapshot, obtain);
  ERODE_ASSIGN_OR_RETURN(const bool has_tokenizer, obtain(kTokenizer));
  if (!has_tokenizer) {
    return BadInput("the model has no ", kTokenizer, "; choose a revision that has one, or ",
                    "convert it with save_pretrained in transformers and give that folder");
  }
  for (const std::string_view file : kOptionalFiles) ERODE_RETURN_IF_ERROR(obtain(file).status());
  return GatherWeights(snapshot, obtain);
}

std::string FormatBytes(int64_t bytes) {
  if (bytes >= 1e9) return std::format("{:.1f} GB", bytes / 1e9);
  if (bytes >= 1e6) return std::format("{:.0f} MB", bytes / 1e6);
  return std::format("{:.1f} kB", bytes / 1e3);
}

std::string DescribeProgress(const hub::RemoteFile& file, int64_t received) {
  const int64_t total = file.bytes.value_or(0);
  if (total <= 0) return absl::StrCat("downloading ", file.name, ": ", FormatBytes(received));
  return absl::StrCat("downloading ", file.name, ": ", 100 * received / total, "% of ",
                      FormatBytes(total));
}

// One call of FetchFromHub.
class Fetch {
 public:
  Fetch(const hub::Settings& settings, const hub::ModelId& id, Report report)
      : revision_(id.revision),
        cache_(settings.cache, id.repository),
        client_(settings, id.repository),
        report_(std::move(report)) {}

  // The snapshot, if the cache holds its required files.
  std::optional<HubSnapshot> FromCache() const {
    const std::optional<std::string> commit = cache_.Resolve(revision_);
    if (!commit) return std::nullopt;
    HubSnapshot snapshot{cache_.Snapshot(*commit), *commit};
    const auto holds = [&](std::string_view file) { return cache_.Holds(snapshot.commit, file); };
    if (!Gather(snapshot.folder, holds).ok()) return std::nullopt;
    return snapshot;
  }

  absl::StatusOr<HubSnapshot> FromHub() {
    ERODE_ASSIGN_OR_RETURN(const std::string commit, Pin());
    HubSnapshot snapshot{cache_.Snapshot(commit), commit};
    ERODE_RETURN_IF_ERROR(
        Gather(snapshot.folder, [&](std::string_view file) { return ObtainFile(commit, file); }));

    // Recorded only now, so that a failed update leaves the revision naming a whole snapshot, and a
    // mirror's passing 404 cannot mark a required file as absent for good.
    absl::Status recorded = cache_.RecordRevision(revision_, commit);
    for (const std::string& file : absent_) recorded.Update(cache_.RecordAbsent(commit, file));
    // A read-only cache that holds the model is still of use.
    if (!recorded.ok()) LOG(WARNING) << "cannot update the hub cache: " << recorded.message();
    return snapshot;
  }

 private:
  absl::StatusOr<std::string> Pin() {
    if (hub::IsCommit(revision_)) return revision_;
    ERODE_ASSIGN_OR_RETURN(std::optional<std::string> commit, client_.Pin(revision_, kConfig));
    if (!commit) return NoConfig();
    return *std::move(commit);
  }

  absl::StatusOr<bool> ObtainFile(std::string_view commit, std::string_view name) {
    if (cache_.Holds(commit, name)) return true;
    if (cache_.IsKnownAbsent(commit, name)) return false;
    ERODE_ASSIGN_OR_RETURN(const std::optional<hub::RemoteFile> file,
                           client_.Describe(commit, name));
    if (!file) {
      absent_.emplace_back(name);
      return false;
    }
    ERODE_RETURN_IF_ERROR(Download(*file));
    return true;
  }

  absl::Status Download(const hub::RemoteFile& file) {
    const auto progress = [&](int64_t received) {
      if (ReportIsDue()) report_(DescribeProgress(file, received));
    };
    const auto waiting = [&] {
      if (ReportIsDue()) report_("waiting for another download of " + file.name);
    };
    const auto write = [&](AtomicFile& blob) { return client_.Download(file, blob, progress); };
    return cache_.Add(file.commit, file.name, file.etag, write, waiting);
  }

  // The interval is just under libcurl's idle tick of a second, so that no tick is skipped.
  bool ReportIsDue() {
    const absl::Time now = absl::Now();
    if (now - last_report_ < absl::Milliseconds(900)) return false;
    last_report_ = now;
    return true;
  }

  std::string revision_;
  hub::Cache cache_;
  hub::Client client_;
  Report report_;
  absl::Time last_report_ = absl::InfinitePast();
  std::vector<std::string> absent_;
};

}  // namespace

absl::StatusOr<HubSnapshot> FetchFromHub(std::string_view id, const Report& report) {
  ERODE_ASSIGN_OR_RETURN(const hub::ModelId model, hub::ParseModelId(id));
  const hub::Settings settings = hub::SettingsFromEnvironment();
  Fetch fetch(settings, model, report);
  if (settings.offline) {
    if (std::optional<HubSnapshot> cached = fetch.FromCache()) return *std::move(cached);
    return BadInput(id, ": offline mode is on and ", settings.cache.string(),
                    " lacks the model or some of its files; unset HF_HUB_OFFLINE, or download it ",
                    "there first");
  }
  absl::StatusOr<HubSnapshot> fetched =
      At(id, Catching(absl::StatusCode::kUnavailable, [&] { return fetch.FromHub(); }));
  if (!absl::IsUnavailable(fetched.status())) return fetched;
  std::optional<HubSnapshot> cached = fetch.FromCache();
  if (!cached) return fetched;
  LOG(WARNING) << fetched.status().message() << "; using cached commit " << cached->commit;
  return *std::move(cached);
}

}  // namespace erode
