#include "worker/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <algorithm>
#include <array>
#include <string>

#include <nlohmann/json.hpp>
#include <pcre2.h>

#include "common/status.h"
#include "worker/tokenizer/document.h"
#include "worker/tokenizer/oniguruma.h"

namespace erode::tokenizer {
namespace {

// A repeated group takes stack for each turn. Pages are committed only when they are reached.
constexpr size_t kFirstStackBytes = size_t{32} << 10;
constexpr size_t kMaxStackBytes = size_t{256} << 20;

// The work allowed for one search: PCRE2's default, and enough more to back out of any one run.
constexpr size_t kBaseMatchLimit = 10'000'000;
constexpr size_t kMatchLimitPerByte = 8;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// What a search writes to. Each thread has one, for all patterns.
struct Workspace {
  Workspace() { pcre2_jit_stack_assign(context.get(), nullptr, stack.get()); }

  Owned<pcre2_match_data> match{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(kFirstStackBytes, kMaxStackBytes, nullptr),
                               pcre2_jit_stack_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

PCRE2_SPTR Bytes(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string Describe(int error) {
  std::array<char, 256> message{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return message.data();
}

}  // namespace

absl::StatusOr<Regex> Regex::Compile(std::string_view pattern) {
  const std::string place = absl::StrCat("pattern \"", pattern, "\"");
  ERODE_ASSIGN_OR_RETURN(const std::string native, At(place, TranslateOniguruma(pattern)));
  return At(place, CompileNative(native, PCRE2_UCP | PCRE2_MULTILINE));
}

absl::StatusOr<Regex> Regex::Literal(std::string_view text) {
  return At("pattern", CompileNative(text, PCRE2_LITERAL));
}

absl::StatusOr<Regex> Regex::Parse(const nlohmann::json& step) {
  const nlohmann::json& pattern = Member(step, "pattern");
  const bool literal = pattern.contains("String");
  ERODE_ASSIGN_OR_RETURN(const std::string_view text,
                         At("pattern", Text(pattern, literal ? "String" : "Regex")));
  return literal ? Literal(text) : Compile(text);
}

absl::StatusOr<Regex> Regex::CompileNative(std::string_view pattern, uint32_t options) {
  int error = 0;
  size_t offset = 0;
  Owned<pcre2_code> code(
      pcre2_compile(Bytes(pattern), pattern.size(), options | PCRE2_UTF, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code) return BadInput(Describe(error));
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty) return BadInput("matching the empty string is not supported");
  // Where this fails, pcre2_match interprets the pattern, with the same results.
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  return Regex(std::move(code));
}

absl::StatusOr<Regex::Span> Regex::Find(std::string_view text, size_t from) const {
  thread_local const Workspace workspace;
  pcre2_set_match_limit(
      workspace.context.get(),
      std::min<size_t>(kBaseMatchLimit + kMatchLimitPerByte * text.size(), UINT32_MAX));
  // PCRE2's own check of the UTF-8 would read the rest of the text again at every match.
  const int result = pcre2_match(code_.get(), Bytes(text), text.size(), from, PCRE2_NO_UTF_CHECK,
                                 workspace.match.get(), workspace.context.get());
  if (result == PCRE2_ERROR_NOMATCH) return Span{text.size(), text.size()};
  if (result < 0) return BadInput("the tokenizer's pattern failed: ", Describe(result));
  const size_t* offsets = pcre2_get_ovector_pointer(workspace.match.get());
  return Span{offsets[0], offsets[1]};
}

absl::Status Regex::Partition(std::string_view text, SpanSink sink) const {
  for (size_t done = 0; done < text.size();) {
    ERODE_ASSIGN_OR_RETURN(const Span match, Find(text, done));
    if (done < match.begin) ERODE_RETURN_IF_ERROR(sink(done, match.begin, false));
    if (match.begin < match.end) ERODE_RETURN_IF_ERROR(sink(match.begin, match.end, true));
    done = match.end;
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Regex::OccursIn(std::string_view text) const {
  if (text.empty()) return false;
  ERODE_ASSIGN_OR_RETURN(const Span match, Find(text, 0));
  return match.begin < match.end;
}

}  // namespace erode::tokenizer
