#include "client/spec_writer.h"

#include <nlohmann/json.hpp>

#include "common/spec/reflection.h"

namespace erode {
namespace {

using Json = nlohmann::ordered_json;

Json Encode(const Message& message);

// `index` is for a repeated field.
Json EncodeValue(const Message& message, const Field& field, int index) {
  using Reflection = google::protobuf::Reflection;
  const auto read = [&](auto get, auto get_repeated) -> decltype(auto) {
    const Reflection& reflection = *message.GetReflection();
    return field.is_repeated() ? (reflection.*get_repeated)(message, &field, index)
                               : (reflection.*get)(message, &field);
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_DOUBLE:
      return read(&Reflection::GetDouble, &Reflection::GetRepeatedDouble);
    case Field::CPPTYPE_UINT32:
      return read(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32);
    case Field::CPPTYPE_BOOL:
      return read(&Reflection::GetBool, &Reflection::GetRepeatedBool);
    case Field::CPPTYPE_ENUM:
      return Spelling(*read(&Reflection::GetEnum, &Reflection::GetRepeatedEnum));
    case Field::CPPTYPE_STRING:
      return read(&Reflection::GetString, &Reflection::GetRepeatedString);
    case Field::CPPTYPE_MESSAGE:
      return Encode(field.is_repeated()
                        ? message.GetReflection()->GetRepeatedMessage(message, &field, index)
                        : message.GetReflection()->GetMessage(message, &field));
    default:
      // A spec file cannot hold such a field, and its reader will say so.
      return nullptr;
  }
}

Json EncodeField(const Message& message, const Field& field) {
  if (!field.is_repeated()) return EncodeValue(message, field, 0);
  Json list = Json::array();
  for (int i = 0; i < message.GetReflection()->FieldSize(message, &field); ++i)
    list.push_back(EncodeValue(message, field, i));
  return list;
}

Json EncodeMethod(const v1::Method& method) {
  Json parts = Json::array();
  for (const v1::Erosion& erosion : method.erosions()) {
    const Field* kind = KindOf(erosion);
    if (kind == nullptr) return nullptr;
    parts.emplace_back(EncodeField(erosion, *kind))["name"] = kind->name();
  }
  std::vector<const Field*> fields;
  v1::Method::GetReflection()->ListFields(method, &fields);
  for (const Field* field : fields) {
    if (field->number() == v1::Method::kErosionsFieldNumber) continue;
    parts[0][std::string(field->name())] = EncodeField(method, *field);
  }
  return parts.size() == 1 ? parts[0] : parts;
}

Json Encode(const Message& message) {
  if (const auto* method = google::protobuf::DynamicCastMessage<v1::Method>(&message))
    return EncodeMethod(*method);
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  std::erase_if(fields,
                [](const Field* field) { return field->options().GetExtension(v1::derived); });
  if (fields.size() == 1 && fields[0]->options().GetExtension(v1::shorthand))
    return EncodeField(message, *fields[0]);
  Json map = Json::object();
  for (const Field* field : fields) map[std::string(field->name())] = EncodeField(message, *field);
  return map;
}

}  // namespace

std::string WriteSpec(const v1::SweepSpec& spec, bool bare_model) {
  Json root = Encode(spec);
  if (bare_model && spec.model_size() == 1) root["model"] = Json(root["model"][0]);
  return root.dump();
}

}  // namespace erode
