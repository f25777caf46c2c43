#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

namespace erode::tokenizer {

// Rewrites text before it is split: NFC, NFD, NFKC, NFKD, Prepend, Replace, or a Sequence of them.
class Normalizer {
 public:
  using Step = std::function<absl::StatusOr<std::string>(std::string_view)>;

  static absl::StatusOr<Normalizer> Parse(const nlohmann::json& stage);

  absl::StatusOr<std::string> Apply(std::string_view text) const;

  bool empty() const { return steps_.empty(); }

 private:
  std::vector<Step> steps_;
};

}  // namespace erode::tokenizer
