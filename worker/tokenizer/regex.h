#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

struct pcre2_real_code_8;  // NOLINT(readability-identifier-naming): PCRE2's name.

namespace erode::tokenizer {

// A pattern that never matches the empty string. Thread-safe, and cheap to copy.
// The text that it searches must be valid UTF-8.
class Regex {
 public:
  using SpanSink = absl::FunctionRef<absl::Status(size_t begin, size_t end, bool matched)>;

  // Takes Oniguruma's syntax.
  static absl::StatusOr<Regex> Compile(std::string_view pattern);
  static absl::StatusOr<Regex> Literal(std::string_view text);

  // Reads the member `pattern` of a step: {"Regex": …} or {"String": …}.
  static absl::StatusOr<Regex> Parse(const nlohmann::json& step);

  // Gives `sink` the matches and the gaps between them, in order. No span is empty.
  // A pattern that backtracks without bound is InvalidArgument.
  absl::Status Partition(std::string_view text, SpanSink sink) const;

  absl::StatusOr<bool> OccursIn(std::string_view text) const;

 private:
  struct Span {
    size_t begin;
    size_t end;
  };

  static absl::StatusOr<Regex> CompileNative(std::string_view pattern, uint32_t options);

  explicit Regex(std::shared_ptr<const pcre2_real_code_8> code) : code_(std::move(code)) {}

  // Without a match, returns the empty span at the end of `text`.
  absl::StatusOr<Span> Find(std::string_view text, size_t from) const;

  std::shared_ptr<const pcre2_real_code_8> code_;
};

}  // namespace erode::tokenizer
