// The handlers of each gRPC service. They translate, call the store and count.
#pragma once

#include <memory>
#include <vector>

#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/sync_stream.h>

#include "server/coordinator.h"
#include "server/rpc/gate.h"

namespace erode {

std::unique_ptr<grpc::Service> MakeAdminService(Coordinator& coordinator);
std::unique_ptr<grpc::Service> MakeBlobService(Coordinator& coordinator);
std::unique_ptr<grpc::Service> MakeScheduleService(Coordinator& coordinator);
std::unique_ptr<grpc::Service> MakeSweepService(Coordinator& coordinator);
std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator);

// Moves a value to where a response has it.
template <typename T>
absl::Status Answer(T* place, absl::StatusOr<T> value) {
  if (value.ok()) *place = std::move(*value);
  return value.status();
}

// Sends a page of runs in a response that has a `runs` field.
template <typename Response>
bool WriteRuns(grpc::ServerWriter<Response>& writer, std::vector<v1::Run> runs) {
  Response response;
  for (v1::Run& run : runs) *response.add_runs() = std::move(run);
  return writer.Write(response);
}

}  // namespace erode
