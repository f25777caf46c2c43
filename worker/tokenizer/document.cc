#include "worker/tokenizer/document.h"

#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "common/status.h"

namespace erode::tokenizer {
namespace {

using Json = nlohmann::json;

// Both bound recursion; real files stay below 10.
constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxSteps = 64;

// Builds the tree from the parser's events, and diverts those inside the tables.
class Reader final : public Json::json_sax_t {
 public:
  Reader(Json& root, Tables& tables) : root_(root), tables_(tables) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_float(double value, const std::string& /*spelling*/) override { return Add(value); }
  bool binary(Json::binary_t& /*value*/) override { return Add(nullptr); }
  bool start_object(size_t /*size*/) override { return Open(Json::object()); }
  bool end_object() override { return Close(); }

  bool key(std::string& key) override {
    key_ = key;
    return true;
  }

  bool number_unsigned(uint64_t value) override {
    if (place_ != Place::kVocab || value >= kIdLimit) return Add(value);
    tables_.vocab.insert_or_assign(key_, static_cast<int32_t>(value));
    return true;
  }

  bool string(std::string& value) override {
    if (place_ == Place::kMerges) return AddSpelledMerge(value);
    if (place_ != Place::kPair) return Add(value);
    Tables::Merge& merge = tables_.merges.back();
    merge.left_size = merge.joined.size();
    merge.joined += value;
    ++halves_;
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (place_ != Place::kMerges) return Open(Json::array());
    place_ = Place::kPair;
    halves_ = 0;
    tables_.merges.emplace_back();
    return true;
  }

  bool end_array() override {
    if (place_ != Place::kPair) return Close();
    place_ = Place::kMerges;
    return halves_ == 2 || FailInTable();
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    return Fail(error.what());
  }

 private:
  enum class Place : uint8_t { kTree, kVocab, kMerges, kPair };

  Json& NextSlot() {
    if (open_.empty()) return root_;
    Json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back() : parent[key_];
  }

  bool Add(Json value) {
    if (place_ != Place::kTree) return FailInTable();
    NextSlot() = std::move(value);
    return true;
  }

  bool Open(Json container) {
    if (place_ != Place::kTree) return FailInTable();
    if (open_.size() == kMaxDepth) return Fail("the JSON nests deeper than ", kMaxDepth);
    if (open_.size() == 2 && open_.back() == &Member(root_, "model")) {
      if (key_ == "vocab" && container.is_object()) place_ = Place::kVocab;
      if (key_ == "merges" && container.is_array()) place_ = Place::kMerges;
    }
    open_.push_back(&(NextSlot() = std::move(container)));
    return true;
  }

  bool Close() {
    place_ = Place::kTree;
    open_.pop_back();
    return true;
  }

  // The older spelling, "left right", in which the header line of merges.txt may survive.
  bool AddSpelledMerge(std::string& line) {
    if (line.starts_with("#version")) return true;
    if (std::ranges::count(line, ' ') != 1) return FailInTable();
    const size_t space = line.find(' ');
    tables_.merges.emplace_back(line.erase(space, 1), space);
    return true;
  }

  bool FailInTable() {
    if (place_ != Place::kVocab) return Fail("model: merges: each must be two tokens");
    return Fail("model: vocab: \"", key_, "\" needs an id from 0 to ", kIdLimit - 1);
  }

  template <typename... Parts>
  bool Fail(const Parts&... parts) {
    status_ = BadInput(parts...);
    return false;
  }

  Json& root_;
  Tables& tables_;
  std::vector<Json*> open_;
  std::string key_;
  Place place_ = Place::kTree;
  size_t halves_ = 0;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Tables> ReadDocument(std::string_view json, Json& root) {
  Tables tables;
  Reader reader(root, tables);
  if (!Json::sax_parse(json, &reader)) return reader.status();
  return tables;
}

const Json& Member(const Json& node, std::string_view key) {
  static const Json absent;
  const auto found = node.find(key);
  return found == node.end() ? absent : *found;
}

absl::StatusOr<std::string_view> Text(const Json& node, std::string_view key) {
  const Json& value = Member(node, key);
  if (!value.is_string()) return BadInput(key, " must be a string, not ", value.type_name());
  return value.get_ref<const std::string&>();
}

absl::StatusOr<bool> Flag(const Json& node, std::string_view key, std::optional<bool> if_absent) {
  const Json& value = Member(node, key);
  if (value.is_null() && if_absent) return *if_absent;
  if (!value.is_boolean()) return BadInput(key, " must be true or false, not ", value.type_name());
  return value.get<bool>();
}

absl::StatusOr<std::vector<const Json*>> Steps(const Json& stage, std::string_view list_key) {
  std::vector<const Json*> steps;
  if (stage.is_null()) return steps;
  ERODE_ASSIGN_OR_RETURN(const std::string_view type, Text(stage, "type"));
  if (type != "Sequence") return std::vector{&stage};
  const Json& list = Member(stage, list_key);
  if (!list.is_array()) return BadInput(list_key, " must be a list, not ", list.type_name());
  for (const Json& item : list) {
    ERODE_ASSIGN_OR_RETURN(const std::vector<const Json*> inner, Steps(item, list_key));
    steps.insert(steps.end(), inner.begin(), inner.end());
  }
  if (steps.size() > kMaxSteps) return BadInput("there are more than ", kMaxSteps, " steps");
  return steps;
}

absl::Status Unsupported(std::string_view key, const Json& value) {
  return BadInput(key, " ", value.dump(), " is not supported");
}

}  // namespace erode::tokenizer
