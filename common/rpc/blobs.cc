#include "common/rpc/blobs.h"

#include "common/rpc/channel.h"
#include "common/sha256.h"
#include "common/status.h"

namespace erode {

absl::StatusOr<std::string> BlobClient::Upload(std::string_view content, const std::string& owner) {
  grpc::ClientContext context;
  v1::UploadBlobResponse response;
  const auto stream = stub_.UploadBlob(&context, &response);
  v1::UploadBlobRequest piece;
  piece.set_digest(Sha256Hex(content));
  piece.set_owner(owner);
  piece.set_size_bytes(std::ssize(content));
  // A write fails when the coordinator has answered early, and Finish gives that answer.
  do {
    piece.set_content(content.substr(0, kBlobChunkBytes));
    content.remove_prefix(piece.content().size());
  } while (stream->Write(piece) && !content.empty());
  stream->WritesDone();
  ERODE_RETURN_IF_ERROR(FromRpc(stream->Finish()));
  return piece.digest();
}

absl::StatusOr<std::string> BlobClient::Download(const std::string& digest,
                                                 const std::string& owner) {
  grpc::ClientContext context;
  v1::DownloadBlobRequest request;
  request.set_digest(digest);
  request.set_owner(owner);
  const auto stream = stub_.DownloadBlob(&context, request);
  std::string content;
  for (v1::DownloadBlobResponse piece; stream->Read(&piece);) content += piece.content();
  ERODE_RETURN_IF_ERROR(FromRpc(stream->Finish()));
  if (Sha256Hex(content) != digest) {
    return absl::DataLossError(absl::StrCat("blob ", digest, " does not match its digest"));
  }
  return content;
}

}  // namespace erode
