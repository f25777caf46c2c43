#include <limits>

#include <absl/strings/numbers.h>

#include "common/spec/check.h"
#include "common/status.h"
#include "erode/v1/sweep_service.grpc.pb.h"
#include "server/rpc/services.h"

namespace erode {
namespace {

// Whoever can open the private socket is this one user.
constexpr std::string_view kOwner = "local";

class SweepService final : public v1::SweepService::Service {
 public:
  explicit SweepService(Coordinator& coordinator) : coordinator_(coordinator) {}

  grpc::Status SubmitSweep(grpc::ServerContext* /*context*/, const v1::SubmitSweepRequest* request,
                           v1::SubmitSweepResponse* response) override {
    return coordinator_.Serve("SubmitSweep", [&] {
      if (request->request_id().size() > 200) return BadInput("request_id: is over 200 bytes long");
      ERODE_RETURN_IF_ERROR(CheckSpec(request->spec()));
      ERODE_ASSIGN_OR_RETURN(*response->mutable_sweep(),
                             coordinator_.sweeps.Submit(std::string(kOwner), *request));
      coordinator_.work.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status GetSweep(grpc::ServerContext* /*context*/, const v1::GetSweepRequest* request,
                        v1::GetSweepResponse* response) override {
    return coordinator_.Serve("GetSweep", [&] {
      ERODE_ASSIGN_OR_RETURN(*response, coordinator_.sweeps.Get(request->id()));
      return absl::OkStatus();
    });
  }

  grpc::Status ListSweeps(grpc::ServerContext* /*context*/, const v1::ListSweepsRequest* request,
                          v1::ListSweepsResponse* response) override {
    return coordinator_.Serve("ListSweeps", [&] {
      if (request->page_size() < 0) return BadInput("page_size: is negative");
      const int size = request->page_size() == 0 ? 50 : std::min(request->page_size(), 1000);
      int64_t before = std::numeric_limits<int64_t>::max();
      if (!request->page_token().empty() && !absl::SimpleAtoi(request->page_token(), &before)) {
        return BadInput("page_token: did not come from ListSweeps");
      }
      ERODE_ASSIGN_OR_RETURN(auto sweeps, coordinator_.sweeps.List(before, size + 1));
      if (std::ssize(sweeps) > size) {
        sweeps.pop_back();
        response->set_next_page_token(absl::StrCat(sweeps.back().id()));
      }
      response->mutable_sweeps()->Assign(sweeps.begin(), sweeps.end());
      return absl::OkStatus();
    });
  }

  grpc::Status WatchSweep(grpc::ServerContext* context, const v1::WatchSweepRequest* request,
                          grpc::ServerWriter<v1::WatchSweepResponse>* writer) override {
    return coordinator_.Serve("WatchSweep", [&] {
      v1::WatchSweepResponse response;
      std::string sent;
      while (!context->IsCancelled()) {
        const uint64_t seen = coordinator_.progress.version();
        const absl::Time start = absl::Now();
        ERODE_ASSIGN_OR_RETURN(*response.mutable_sweep(),
                               coordinator_.sweeps.Summarize(request->id()));
        const absl::Duration cost = absl::Now() - start;
        if (std::string now = response.SerializeAsString(); now != sent) {
          writer->Write(response);
          sent = std::move(now);
        }
        if (response.sweep().has_end_time()) return absl::OkStatus();
        // However large the sweep, a watcher takes a small share of the database's time.
        absl::SleepFor(std::clamp(10 * cost, absl::Milliseconds(30), absl::Seconds(5)));
        coordinator_.progress.Wait(seen);
      }
      return absl::CancelledError();
    });
  }

  grpc::Status CancelSweep(grpc::ServerContext* /*context*/, const v1::CancelSweepRequest* request,
                           v1::CancelSweepResponse* response) override {
    return coordinator_.Serve("CancelSweep", [&] {
      ERODE_ASSIGN_OR_RETURN(*response->mutable_sweep(), coordinator_.sweeps.Cancel(request->id()));
      coordinator_.progress.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status StreamRuns(grpc::ServerContext* /*context*/, const v1::StreamRunsRequest* request,
                          grpc::ServerWriter<v1::StreamRunsResponse>* writer) override {
    return coordinator_.Serve("StreamRuns", [&] {
      return coordinator_.runs.ReadSweep(
          request->sweep_id(), request->include_tables(),
          [&](std::vector<v1::Run> runs) { return WriteRuns(*writer, std::move(runs)); });
    });
  }

  grpc::Status GetRun(grpc::ServerContext* /*context*/, const v1::GetRunRequest* request,
                      v1::GetRunResponse* response) override {
    return coordinator_.Serve("GetRun", [&] {
      ERODE_ASSIGN_OR_RETURN(*response, coordinator_.runs.Get(request->id()));
      return absl::OkStatus();
    });
  }

 private:
  Coordinator& coordinator_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSweepService(Coordinator& coordinator) {
  return std::make_unique<SweepService>(coordinator);
}

}  // namespace erode
