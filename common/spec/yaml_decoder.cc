#include "common/spec/yaml_decoder.h"

#include <utf8_validity.h>

#include <cmath>
#include <limits>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

// YAML aliases let a small file stand for a huge one.
constexpr int64_t kMaxDecodedBytes = 32 << 20;
constexpr int64_t kBytesPerNode = 32;

// The fields that a spec file may set.
std::vector<std::string> KeysOf(const google::protobuf::Descriptor& type) {
  std::vector<std::string> keys;
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->options().GetExtension(v1::derived)) continue;
    keys.emplace_back(type.field(i)->name());
  }
  return keys;
}

// Of two such fields, the repeated one takes a list and the other takes one value.
const Field* ShorthandOf(const google::protobuf::Descriptor& type, bool is_list) {
  const Field* found = nullptr;
  for (int i = 0; i < type.field_count(); ++i) {
    if (!type.field(i)->options().GetExtension(v1::shorthand)) continue;
    if (found == nullptr || type.field(i)->is_repeated() == is_list) found = type.field(i);
  }
  return found;
}

absl::StatusOr<double> ParseNumber(const std::string& text) {
  if (double value = 0; absl::SimpleAtod(text, &value)) return value;
  return BadInput(Quoted(text), " is not a number");
}

absl::StatusOr<uint32_t> ParseWholeNumber(const std::string& text) {
  constexpr uint32_t kLargest = std::numeric_limits<uint32_t>::max();
  ERODE_ASSIGN_OR_RETURN(const double value, ParseNumber(text));
  if (value >= 0 && value <= kLargest && value == std::floor(value)) {
    return static_cast<uint32_t>(value);
  }
  return BadInput(Quoted(text), " is not a whole number from 0 to ", kLargest);
}

absl::StatusOr<bool> ParseFlag(const YAML::Node& node) {
  if (bool value = false; YAML::convert<bool>::decode(node, value)) return value;
  return BadInput(Quoted(node.Scalar()), " is neither true nor false");
}

absl::StatusOr<int> ParseEnum(const std::string& text,
                              const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> known;
  for (int i = 1; i < type.value_count(); ++i) {
    if (known.emplace_back(Spelling(*type.value(i))) == text) return type.value(i)->number();
  }
  return BadInput("unknown value ", Quoted(text), Suggest(text, known));
}

absl::StatusOr<std::string> ParseText(const std::string& text) {
  if (utf8_range::IsStructurallyValid(text)) return text;
  return BadInput(Quoted(text), " is not UTF-8; save the spec as UTF-8");
}

absl::Status DecodeScalar(const YAML::Node& node, Message& message, const Field& field) {
  if (!node.IsScalar()) {
    return BadInput("expected one value, not a ", node.IsMap() ? "map" : "list");
  }
  using Reflection = google::protobuf::Reflection;
  const auto store = [&]<typename T>(absl::StatusOr<T> value,
                                     void (Reflection::*set)(Message*, const Field*, T) const,
                                     void (Reflection::*add)(Message*, const Field*, T) const) {
    if (!value.ok()) return value.status();
    (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field, *value);
    return absl::OkStatus();
  };
  const std::string& text = node.Scalar();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_DOUBLE:
      return store(ParseNumber(text), &Reflection::SetDouble, &Reflection::AddDouble);
    case Field::CPPTYPE_UINT32:
      return store(ParseWholeNumber(text), &Reflection::SetUInt32, &Reflection::AddUInt32);
    case Field::CPPTYPE_BOOL:
      return store(ParseFlag(node), &Reflection::SetBool, &Reflection::AddBool);
    case Field::CPPTYPE_ENUM:
      return store(ParseEnum(text, *field.enum_type()), &Reflection::SetEnumValue,
                   &Reflection::AddEnumValue);
    case Field::CPPTYPE_STRING:
      return store(ParseText(text), &Reflection::SetString, &Reflection::AddString);
    default:
      return absl::InternalError("a spec file cannot hold a field of this type");
  }
}

class Decoder {
 public:
  explicit Decoder(SourceMap& source) : source_(source) {}

  absl::Status DecodeMessage(const YAML::Node& node, Message& message, const std::string& path) {
    if (auto* method = google::protobuf::DynamicCastMessage<v1::Method>(&message)) {
      if (!node.IsSequence()) return DecodeErosions(node, *method, path);
      for (const YAML::Node& part : node) {
        ERODE_RETURN_IF_ERROR(DecodeErosions(part, *method, path));
      }
      return absl::OkStatus();
    }
    if (node.IsMap()) return DecodeKeys(node, {&message}, path);
    const Field* shorthand = ShorthandOf(*message.GetDescriptor(), node.IsSequence());
    if (shorthand == nullptr) {
      return BadInput(path, ": expected a map with keys among: ",
                      absl::StrJoin(KeysOf(*message.GetDescriptor()), ", "));
    }
    return DecodeField(node, message, *shorthand, path);
  }

 private:
  // Gives each key of the map to every one of `messages` that has such a field.
  absl::Status DecodeKeys(const YAML::Node& map, const std::vector<Message*>& messages,
                          const std::string& path, std::vector<std::string> known = {}) {
    for (const Message* message : messages) {
      std::ranges::move(KeysOf(*message->GetDescriptor()), std::back_inserter(known));
    }
    absl::flat_hash_set<std::string> seen;
    for (const auto& entry : map) {
      const std::string& key = entry.first.Scalar();
      const std::string key_path = absl::StrCat(path, path.empty() ? "" : ".", Printable(key));
      const int line = entry.first.Mark().line + 1;
      source_.AddLine(key_path, line);
      if (!seen.insert(key).second) return BadInput(key_path, ": repeated on line ", line);
      if (std::ranges::find(known, key) == known.end()) {
        return BadInput(key_path, ": unknown key", Suggest(key, known));
      }
      for (Message* message : messages) {
        const Field* field = message->GetDescriptor()->FindFieldByName(key);
        if (field == nullptr) continue;
        if (field->real_containing_oneof() != nullptr && KindOf(*message) != nullptr) {
          return BadInput(key_path, ": needs a list entry of its own, starting with \"-\"");
        }
        ERODE_RETURN_IF_ERROR(DecodeField(entry.second, *message, *field, FieldPath(path, *field)));
      }
    }
    return absl::OkStatus();
  }

  // One value stands for a list of one.
  absl::Status DecodeField(const YAML::Node& node, Message& message, const Field& field,
                           const std::string& path) {
    if (!field.is_repeated()) return DecodeValue(node, message, field, path);
    if (!node.IsSequence()) return DecodeValue(node, message, field, ElementPath(path, 0));
    if (node.size() == 0) return BadInput(path, ": the list is empty");
    for (int i = 0; const YAML::Node& element : node) {
      const std::string element_path = ElementPath(path, i++);
      source_.AddLine(element_path, element.Mark().line + 1);
      ERODE_RETURN_IF_ERROR(DecodeValue(element, message, field, element_path));
    }
    return absl::OkStatus();
  }

  absl::Status DecodeValue(const YAML::Node& node, Message& message, const Field& field,
                           const std::string& path) {
    ERODE_RETURN_IF_ERROR(Charge(node, path));
    if (node.IsNull()) return BadInput(path, ": has no value");
    if (field.message_type() == nullptr) return At(path, DecodeScalar(node, message, field));
    const auto* reflection = message.GetReflection();
    return DecodeMessage(node,
                         field.is_repeated() ? *reflection->AddMessage(&message, &field)
                                             : *reflection->MutableMessage(&message, &field),
                         path);
  }

  // Reads "a+b", or a map with such a `name` and the erosions' options.
  absl::Status DecodeErosions(const YAML::Node& node, v1::Method& method, const std::string& path) {
    const YAML::Node name = node.IsMap() ? node["name"] : node;
    if (!name.IsDefined() || !name.IsScalar()) {
      return BadInput(path, ": expected a method's name, or a map with `name` and options");
    }
    ERODE_RETURN_IF_ERROR(Charge(name, path));
    std::vector<Message*> options;
    for (std::string_view part : absl::StrSplit(name.Scalar(), '+')) {
      part = absl::StripAsciiWhitespace(part);
      const Field* kind = v1::Erosion::descriptor()->FindFieldByName(part);
      if (kind == nullptr) {
        return BadInput(path, ": unknown method ", Quoted(part),
                        Suggest(part, KindNames(*v1::Erosion::descriptor())));
      }
      options.push_back(v1::Erosion::GetReflection()->MutableMessage(method.add_erosions(), kind));
    }
    if (!node.IsMap()) return absl::OkStatus();
    ERODE_RETURN_IF_ERROR(DecodeKeys(node, options, path, {"name", "steps", "stages", "label"}));
    for (const auto& [key, given, what] :
         {std::tuple("steps", method.has_steps(), "number of steps"),
          std::tuple("stages", !method.stages().empty(), "list of stages"),
          std::tuple("label", !method.label().empty(), "label")}) {
      if (!node[key].IsDefined()) continue;
      const Field& field = *v1::Method::descriptor()->FindFieldByName(key);
      if (given) return BadInput(FieldPath(path, field), ": a combination has one ", what);
      ERODE_RETURN_IF_ERROR(DecodeField(node[key], method, field, FieldPath(path, field)));
    }
    return absl::OkStatus();
  }

  absl::Status Charge(const YAML::Node& node, const std::string& path) {
    decoded_bytes_ += kBytesPerNode + std::ssize(node.Scalar());
    if (decoded_bytes_ <= kMaxDecodedBytes) return absl::OkStatus();
    return BadInput(path, ": with its aliases written out, the spec is larger than ",
                    kMaxDecodedBytes >> 20, " MiB");
  }

  SourceMap& source_;
  int64_t decoded_bytes_ = 0;
};

}  // namespace

absl::Status DecodeYaml(const YAML::Node& root, v1::SweepSpec& spec, SourceMap& source) {
  return Decoder(source).DecodeMessage(root, spec, "");
}

}  // namespace erode
