#include "common/spec/reflection.h"

#include <absl/strings/ascii.h>
#include <google/protobuf/text_format.h>

#include "common/status.h"

namespace erode {

std::string FieldPath(std::string_view parent, const Field& field) {
  if (field.options().GetExtension(v1::shorthand)) return std::string(parent);
  return absl::StrCat(parent, parent.empty() ? "" : ".", field.name());
}

std::string ElementPath(std::string_view list, int index) {
  return absl::StrCat(list, "[", index, "]");
}

const Field* KindOf(const Message& message) {
  return message.GetReflection()->GetOneofFieldDescriptor(
      message, message.GetDescriptor()->FindOneofByName("kind"));
}

std::vector<std::string> KindNames(const google::protobuf::Descriptor& type) {
  const auto* kinds = type.FindOneofByName("kind");
  std::vector<std::string> names(kinds->field_count());
  for (int i = 0; i < kinds->field_count(); ++i) names[i] = kinds->field(i)->name();
  return names;
}

std::string Spelling(const google::protobuf::EnumValueDescriptor& value) {
  const size_t prefix = value.type()->value(0)->name().rfind("UNSPECIFIED");
  return absl::AsciiStrToLower(value.name().substr(prefix));
}

absl::Status VisitMessages(Message& root,
                           absl::FunctionRef<absl::Status(Message&, const std::string&)> visit,
                           const std::string& path) {
  ERODE_RETURN_IF_ERROR(visit(root, path));
  const auto* reflection = root.GetReflection();
  std::vector<const Field*> fields;
  reflection->ListFields(root, &fields);
  for (const Field* field : fields) {
    if (field->message_type() == nullptr) continue;
    const std::string field_path = FieldPath(path, *field);
    if (!field->is_repeated()) {
      ERODE_RETURN_IF_ERROR(
          VisitMessages(*reflection->MutableMessage(&root, field), visit, field_path));
      continue;
    }
    for (int i = 0; i < reflection->FieldSize(root, field); ++i) {
      ERODE_RETURN_IF_ERROR(VisitMessages(*reflection->MutableRepeatedMessage(&root, field, i),
                                          visit, ElementPath(field_path, i)));
    }
  }
  return absl::OkStatus();
}

absl::Status ParseWhole(std::string_view bytes, Message& message) {
  if (message.ParseFromString(bytes)) {
    const size_t whole = message.ByteSizeLong();
    message.DiscardUnknownFields();
    if (message.ByteSizeLong() == whole) return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("this version of erode cannot read all of a ", message.GetTypeName()));
}

std::vector<std::string> UploadsOf(v1::SweepSpec spec) {
  std::vector<std::string> digests;
  VisitMessages(spec, [&](Message& message, const std::string&) {
    if (const auto* file = google::protobuf::DynamicCastMessage<v1::UploadedFile>(&message)) {
      digests.push_back(file->digest());
    }
    return absl::OkStatus();
  }).IgnoreError();
  return digests;
}

std::string CanonicalText(const Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  std::string text;
  printer.PrintToString(message, &text);
  return text;
}

}  // namespace erode
