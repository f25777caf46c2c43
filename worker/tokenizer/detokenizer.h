#pragma once

#include <functional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

namespace erode::tokenizer {

// The `decoder` of a tokenizer.json, for those under which a token's bytes depend only on whether
// it opens the text: ByteLevel, ByteFallback, Fuse, Metaspace, Replace, Strip, a Sequence of them,
// or none.
class Detokenizer {
 public:
  using Step = std::function<std::string(std::string token, bool opens_text)>;

  static absl::StatusOr<Detokenizer> Parse(const nlohmann::json& stage);

  std::string Spell(std::string token, bool opens_text) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace erode::tokenizer
