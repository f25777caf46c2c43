#include "client/session.h"

#include <random>

#include "common/rpc/channel.h"
#include "common/status.h"

namespace erode {
namespace {

using Stub = v1::SweepService::Stub;

constexpr absl::Duration kTimeout = absl::Minutes(5);
constexpr absl::Duration kOutageToRideOut = absl::Seconds(5);

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Open(const std::string& server) {
  std::unique_ptr<LocalStack> local;
  std::string address = server;
  if (server.empty()) {
    ERODE_ASSIGN_OR_RETURN(const Home home, Home::Open());
    local = std::make_unique<LocalStack>(home);
    ERODE_RETURN_IF_ERROR(local->Join());
    address = home.address();
  }
  ERODE_ASSIGN_OR_RETURN(const auto channel, Connect(address));
  return std::unique_ptr<Session>(new Session(std::move(local), address, channel));
}

template <typename Attempt>
std::invoke_result_t<Attempt> Session::Persist(Attempt attempt) {
  auto result = attempt();
  const absl::Time deadline = absl::Now() + kOutageToRideOut;
  while (IsOutage(result.status())) {
    if (absl::Now() > deadline) {
      return absl::UnavailableError(absl::StrCat("cannot reach the coordinator at ", address_, ": ",
                                                 result.status().message()));
    }
    absl::SleepFor(absl::Milliseconds(200));
    ERODE_RETURN_IF_ERROR(Revive());
    result = attempt();
  }
  return result;
}

absl::StatusOr<std::string> Session::Upload(std::string_view content) {
  return Persist([&] { return blobs_.Upload(content); });
}

absl::StatusOr<std::string> Session::Download(const std::string& digest) {
  return Persist([&] { return blobs_.Download(digest); });
}

absl::StatusOr<v1::Sweep> Session::Submit(v1::SubmitSweepRequest request) {
  std::random_device random;
  request.set_request_id(absl::StrCat(random(), "-", random(), "-", random(), "-", random()));
  ERODE_ASSIGN_OR_RETURN(const auto response, Persist([&] {
                           return Call(stub_, &Stub::SubmitSweep, request, kTimeout);
                         }));
  return response.sweep();
}

absl::StatusOr<v1::GetSweepResponse> Session::Get(int64_t sweep_id) {
  v1::GetSweepRequest request;
  request.set_id(sweep_id);
  return Persist([&] { return Call(stub_, &Stub::GetSweep, request, kTimeout); });
}

absl::StatusOr<v1::GetRunResponse> Session::GetRun(int64_t run_id) {
  v1::GetRunRequest request;
  request.set_id(run_id);
  return Persist([&] { return Call(stub_, &Stub::GetRun, request, kTimeout); });
}

absl::StatusOr<v1::ListSweepsResponse> Session::List(const v1::ListSweepsRequest& request) {
  return Persist([&] { return Call(stub_, &Stub::ListSweeps, request, kTimeout); });
}

absl::StatusOr<v1::Sweep> Session::Cancel(int64_t sweep_id) {
  v1::CancelSweepRequest request;
  request.set_id(sweep_id);
  ERODE_ASSIGN_OR_RETURN(const auto response, Persist([&] {
                           return Call(stub_, &Stub::CancelSweep, request, kTimeout);
                         }));
  return response.sweep();
}

absl::Status Session::ForEachRun(int64_t sweep_id, bool include_tables,
                                 absl::FunctionRef<absl::Status(const v1::Run&)> visit) {
  v1::StreamRunsRequest request;
  request.set_sweep_id(sweep_id);
  request.set_include_tables(include_tables);
  // A stream that is begun again repeats runs that have been visited.
  int64_t last_id = 0;
  absl::Status visited;
  const absl::StatusOr<bool> streamed = Persist([&]() -> absl::StatusOr<bool> {
    grpc::ClientContext context;
    const auto stream = stub_.StreamRuns(&context, request);
    for (v1::StreamRunsResponse page; stream->Read(&page);) {
      for (const v1::Run& run : page.runs()) {
        if (run.id() <= last_id) continue;
        last_id = run.id();
        visited = visit(run);
        if (!visited.ok()) return false;
      }
    }
    ERODE_RETURN_IF_ERROR(FromRpc(stream->Finish()));
    return true;
  });
  return visited.ok() ? streamed.status() : visited;
}

}  // namespace erode
