#include "client/session.h"

#include <random>

#include <absl/strings/match.h>

#include "common/status.h"

namespace erode {
namespace {

constexpr absl::Duration kOutageToRideOut = absl::Seconds(5);

absl::Status Unreachable(const std::string& address, const absl::Status& outage) {
  if (absl::IsResourceExhausted(outage)) return outage;
  const bool distrusted = absl::StrContainsIgnoreCase(outage.message(), "certificate") ||
                          absl::StrContainsIgnoreCase(outage.message(), "verification");
  return absl::UnavailableError(absl::StrCat(
      "cannot reach the coordinator at ", address, ": ",
      distrusted ? "its certificate must cover that name and come from the authority in "
                   "ERODE_CA_FILE or ~/.config/erode/ca.pem: "
                 : "",
      outage.message()));
}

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

absl::Status Session::Persist(absl::FunctionRef<absl::Status()> attempt) {
  absl::Status status = attempt();
  const absl::Time deadline = absl::Now() + kOutageToRideOut;
  while (IsOutage(status)) {
    if (absl::Now() > deadline) return Unreachable(address_, status);
    absl::SleepFor(absl::Milliseconds(200));
    ERODE_RETURN_IF_ERROR(Revive());
    status = attempt();
  }
  return status;
}

absl::StatusOr<std::string> Session::Upload(std::string_view content) {
  absl::StatusOr<std::string> digest;
  ERODE_RETURN_IF_ERROR(Persist([&] { return (digest = blobs_.Upload(content)).status(); }));
  return digest;
}

absl::StatusOr<std::string> Session::Download(const std::string& digest, const std::string& owner) {
  absl::StatusOr<std::string> content;
  ERODE_RETURN_IF_ERROR(
      Persist([&] { return (content = blobs_.Download(digest, owner)).status(); }));
  return content;
}

absl::StatusOr<v1::Sweep> Session::Submit(v1::SubmitSweepRequest request) {
  std::random_device random;
  request.set_request_id(absl::StrCat(random(), "-", random(), "-", random(), "-", random()));
  ERODE_ASSIGN_OR_RETURN(const auto response, Call(&Sweeps::SubmitSweep, request));
  return response.sweep();
}

absl::StatusOr<v1::GetSweepResponse> Session::Get(int64_t sweep_id) {
  return CallOn(&Sweeps::GetSweep, sweep_id);
}

// A stream that is begun again after an outage repeats pages, which `visit` must allow for. It is
// told which are the first of a stream.
template <typename Request, typename Response, typename Visit>
absl::Status Session::ForEachPage(std::unique_ptr<grpc::ClientReader<Response>> (Sweeps::*method)(
                                      grpc::ClientContext*, const Request&),
                                  const Request& request, Visit visit) {
  absl::Status visited;
  ERODE_RETURN_IF_ERROR(Persist([&] {
    grpc::ClientContext context;
    const auto stream = (stub_.*method)(&context, request);
    bool first = true;
    for (Response page; stream->Read(&page); first = false) {
      visited = visit(page, first);
      if (!visited.ok()) return absl::OkStatus();
    }
    return FromRpc(stream->Finish());
  }));
  return visited;
}

absl::Status Session::ForEachRun(int64_t sweep_id, Detail detail,
                                 absl::FunctionRef<absl::Status(const v1::Run&)> visit) {
  v1::StreamRunsRequest request;
  request.set_sweep_id(sweep_id);
  request.set_headlines_only(detail == Detail::kHeadlines);
  request.set_include_tables(detail == Detail::kTables);
  int64_t last_id = 0;
  return ForEachPage(&Sweeps::StreamRuns, request, [&](const auto& page, bool /*first*/) {
    for (const v1::Run& run : page.runs()) {
      if (run.id() <= last_id) continue;
      last_id = run.id();
      ERODE_RETURN_IF_ERROR(visit(run));
    }
    return absl::OkStatus();
  });
}

absl::Status Session::ForEachDrift(int64_t sweep_id,
                                   absl::FunctionRef<absl::Status(const v1::Drift&)> visit) {
  v1::StreamDriftRequest request;
  request.set_sweep_id(sweep_id);
  int64_t position = 0;
  int64_t visited = 0;
  return ForEachPage(&Sweeps::StreamDrift, request, [&](const auto& page, bool first) {
    if (first) position = 0;
    for (const v1::Drift& drift : page.drifts()) {
      if (++position <= visited) continue;
      visited = position;
      ERODE_RETURN_IF_ERROR(visit(drift));
    }
    return absl::OkStatus();
  });
}

}  // namespace erode
