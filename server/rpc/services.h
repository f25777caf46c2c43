// The handlers of each gRPC service. They translate, call the store and count.
#pragma once

#include <memory>
#include <vector>

#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/sync_stream.h>

#include "server/coordinator.h"

namespace erode {

std::unique_ptr<grpc::Service> MakeBlobService(Coordinator& coordinator);
std::unique_ptr<grpc::Service> MakeSweepService(Coordinator& coordinator);
std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator);

// Sends a page of runs in a response that has a `runs` field.
template <typename Response>
bool WriteRuns(grpc::ServerWriter<Response>& writer, std::vector<v1::Run> runs) {
  Response response;
  for (v1::Run& run : runs) *response.add_runs() = std::move(run);
  return writer.Write(response);
}

}  // namespace erode
