// The environment variables that configure huggingface_hub, with the same meanings.
#pragma once

#include <filesystem>
#include <string>

#include <absl/time/time.h>

namespace erode::hub {

struct Settings {
  std::filesystem::path cache;  // Absolute.
  std::string endpoint;         // Without a final slash.
  std::string token;            // Empty if there is none.
  std::string ca_bundle;        // Empty for libcurl's own.
  bool offline = false;
  absl::Duration answer_timeout;  // For a whole request about a file.
  absl::Duration stall_timeout;   // For a download that receives nothing.
};

Settings SettingsFromEnvironment();

}  // namespace erode::hub
