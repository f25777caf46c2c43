#include "common/status.h"
#include "erode/v1/blob_service.grpc.pb.h"
#include "server/rpc/services.h"

namespace erode {
namespace {

class BlobService final : public v1::BlobService::Service {
 public:
  explicit BlobService(Coordinator& coordinator) : coordinator_(coordinator) {}

  grpc::Status UploadBlob(grpc::ServerContext* /*context*/,
                          grpc::ServerReader<v1::UploadBlobRequest>* reader,
                          v1::UploadBlobResponse* /*response*/) override {
    return coordinator_.Serve("UploadBlob", [&] {
      v1::UploadBlobRequest piece;
      if (!reader->Read(&piece)) return BadInput("the upload has no messages");
      const std::string digest = piece.digest();
      bool first = true;
      return coordinator_.blobs.Put(digest, [&]() -> std::optional<std::string> {
        if (!std::exchange(first, false) && !reader->Read(&piece)) return std::nullopt;
        return piece.content();
      });
    });
  }

  grpc::Status DownloadBlob(grpc::ServerContext* /*context*/,
                            const v1::DownloadBlobRequest* request,
                            grpc::ServerWriter<v1::DownloadBlobResponse>* writer) override {
    return coordinator_.Serve("DownloadBlob", [&] {
      return coordinator_.blobs.Get(request->digest(), [&](std::string_view content) {
        v1::DownloadBlobResponse piece;
        piece.set_content(content);
        return writer->Write(piece);
      });
    });
  }

 private:
  Coordinator& coordinator_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBlobService(Coordinator& coordinator) {
  return std::make_unique<BlobService>(coordinator);
}

}  // namespace erode
