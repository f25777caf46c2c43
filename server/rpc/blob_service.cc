#include "common/status.h"
#include "erode/v1/blob_service.grpc.pb.h"
#include "server/rpc/services.h"
#include "server/store/ownership.h"

namespace erode {
namespace {

// Whose blobs a request is about.
absl::StatusOr<std::string> OwnerFor(const Caller& caller, const std::string& named) {
  if (named.empty()) return caller.user;
  ERODE_RETURN_IF_ERROR(At("owner", CheckName(named)));
  if (caller.shared_worker || caller.Manages(named)) return named;
  return NotYours("the blob", named);
}

class BlobService final : public v1::BlobService::Service {
 public:
  explicit BlobService(Coordinator& coordinator) : blobs_(coordinator.blobs), gate_(coordinator) {}

  grpc::Status UploadBlob(grpc::ServerContext* context,
                          grpc::ServerReader<v1::UploadBlobRequest>* reader,
                          v1::UploadBlobResponse* /*response*/) override {
    return gate_.Serve(context, "UploadBlob", Access::kBlobs, [&](const Caller& caller) {
      v1::UploadBlobRequest piece;
      if (!reader->Read(&piece)) return BadInput("the upload has no messages");
      ERODE_ASSIGN_OR_RETURN(const std::string owner, OwnerFor(caller, piece.owner()));
      ERODE_RETURN_IF_ERROR(CheckBlobSize(piece.size_bytes()));
      const std::string digest = piece.digest();
      bool first = true;
      return blobs_.Put(owner, digest, [&]() -> std::optional<std::string> {
        if (!std::exchange(first, false) && !reader->Read(&piece)) return std::nullopt;
        return piece.content();
      });
    });
  }

  grpc::Status DownloadBlob(grpc::ServerContext* context, const v1::DownloadBlobRequest* request,
                            grpc::ServerWriter<v1::DownloadBlobResponse>* writer) override {
    return gate_.Serve(context, "DownloadBlob", Access::kBlobs, [&](const Caller& caller) {
      ERODE_ASSIGN_OR_RETURN(const std::string owner, OwnerFor(caller, request->owner()));
      return blobs_.Get(owner, request->digest(), [&](std::string_view content) {
        v1::DownloadBlobResponse piece;
        piece.set_content(content);
        return writer->Write(piece);
      });
    });
  }

 private:
  BlobStore& blobs_;
  Gate gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBlobService(Coordinator& coordinator) {
  return std::make_unique<BlobService>(coordinator);
}

}  // namespace erode
