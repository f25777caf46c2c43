#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <grpcpp/channel.h>

#include "erode/v1/blob_service.grpc.pb.h"

namespace erode {

inline constexpr size_t kBlobChunkBytes = 1 << 20;
inline constexpr size_t kMaxBlobBytes = 1 << 30;

// Moves blobs to and from a coordinator. An empty `owner` is the caller. Thread-safe.
class BlobClient {
 public:
  explicit BlobClient(const std::shared_ptr<grpc::Channel>& channel) : stub_(channel) {}

  // Returns the content's digest.
  absl::StatusOr<std::string> Upload(std::string_view content, const std::string& owner = "");

  // Checks the content against `digest`.
  absl::StatusOr<std::string> Download(const std::string& digest, const std::string& owner = "");

 private:
  v1::BlobService::Stub stub_;
};

}  // namespace erode
