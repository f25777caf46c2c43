// Generic views of the spec's messages, so that a new method or evaluation needs no code here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "erode/v1/spec.pb.h"

namespace erode {

using Field = google::protobuf::FieldDescriptor;
using Message = google::protobuf::Message;

// The path of `field` in the message at `parent`, such as "grid.sigma". As in a spec file, a
// shorthand field adds nothing to it.
std::string FieldPath(std::string_view parent, const Field& field);

// "grid.sigma[2]".
std::string ElementPath(std::string_view list, int index);

// The field that is set in the message's `kind` oneof, or null.
const Field* KindOf(const Message& message);

// The names of the fields that the `kind` oneof of a message type offers.
std::vector<std::string> KindNames(const google::protobuf::Descriptor& type);

// How a spec file spells an enum value: "bf16" for DTYPE_BF16.
std::string Spelling(const google::protobuf::EnumValueDescriptor& value);

// Calls `visit` on `root` and then on each message in it, with its path, until one call fails.
absl::Status VisitMessages(Message& root,
                           absl::FunctionRef<absl::Status(Message&, const std::string&)> visit,
                           const std::string& path = "");

// Fails unless `bytes` is such a message, and this build knows every field in it.
absl::Status ParseWhole(std::string_view bytes, Message& message);

template <typename T>
absl::StatusOr<T> ParseWhole(std::string_view bytes) {
  T message;
  if (absl::Status status = ParseWhole(bytes, message); !status.ok()) return status;
  return message;
}

// The digests of the blobs that a spec refers to.
std::vector<std::string> UploadsOf(v1::SweepSpec spec);

// Text that is equal for equal messages and differs for different ones, for hashing.
std::string CanonicalText(const Message& message);

}  // namespace erode
