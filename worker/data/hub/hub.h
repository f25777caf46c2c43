// Models from the Hugging Face hub, kept in the cache that huggingface_hub uses.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace erode {

struct HubSnapshot {
  std::filesystem::path folder;
  std::string commit;
};

// Makes sure that the standard cache holds what erode needs of `id`: its configuration, any
// tokenizer and its safetensors weights. `id` is "org/name" or "name", optionally followed by
// "@revision": a branch, tag or commit. Any number of threads and processes may share the cache.
//
// A cached model costs one request, or none when the revision is a commit. If the hub cannot be
// reached, the cached model is used and a warning logged. During downloads `report` is called about
// once a second, on the calling thread; it must not throw.
//
// Fails with kInvalidArgument when the user must mend something, kUnavailable when trying again may
// help, and the file system's own code when the cache cannot be written. Finished files are kept.
absl::StatusOr<HubSnapshot> FetchFromHub(
    std::string_view id, const std::function<void(std::string_view activity)>& report);

}  // namespace erode
