#include <limits>

#include <absl/strings/numbers.h>
#include <absl/time/clock.h>

#include "common/status.h"
#include "erode/v1/sweep_service.grpc.pb.h"
#include "server/rpc/services.h"
#include "server/rpc/submission.h"
#include "server/store/drift.h"
#include "server/store/ownership.h"
#include "server/store/sweep_controls.h"
#include "server/store/sweep_deletion.h"
#include "server/store/worker_registry.h"

namespace erode {
namespace {

// How soon a watcher sees what another coordinator did.
constexpr absl::Duration kWatchPoll = absl::Milliseconds(500);

class SweepService final : public v1::SweepService::Service {
 public:
  explicit SweepService(Coordinator& coordinator)
      : coordinator_(coordinator), database_(coordinator.database), gate_(coordinator) {}

  grpc::Status SubmitSweep(grpc::ServerContext* context, const v1::SubmitSweepRequest* request,
                           v1::SubmitSweepResponse* response) override {
    return gate_.Serve(context, "SubmitSweep", Access::kChange, [&](const Caller& caller) {
      if (request->request_id().size() > 200) return BadInput("request_id: is over 200 bytes long");
      ERODE_RETURN_IF_ERROR(CheckOptions(request->options()));
      ERODE_RETURN_IF_ERROR(CheckSubmission(coordinator_.accounts, caller.user, request->spec()));
      ERODE_ASSIGN_OR_RETURN(*response->mutable_sweep(),
                             coordinator_.sweeps.Submit(caller.user, *request));
      coordinator_.work.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status GetSweep(grpc::ServerContext* context, const v1::GetSweepRequest* request,
                        v1::GetSweepResponse* response) override {
    return gate_.Serve(context, "GetSweep", Access::kRead, [&](const Caller& caller) {
      ERODE_ASSIGN_OR_RETURN(*response, coordinator_.sweeps.Get(request->id()));
      Restrict(caller, *response->mutable_sweep());
      if (response->sweep().restricted()) {
        response->clear_spec();
        response->clear_extensions();
      }
      return absl::OkStatus();
    });
  }

  grpc::Status ListSweeps(grpc::ServerContext* context, const v1::ListSweepsRequest* request,
                          v1::ListSweepsResponse* response) override {
    return gate_.Serve(context, "ListSweeps", Access::kRead, [&](const Caller& caller) {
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
      for (v1::Sweep& sweep : sweeps) Restrict(caller, *response->add_sweeps() = std::move(sweep));
      return absl::OkStatus();
    });
  }

  grpc::Status WatchSweep(grpc::ServerContext* context, const v1::WatchSweepRequest* request,
                          grpc::ServerWriter<v1::WatchSweepResponse>* writer) override {
    return gate_.Serve(context, "WatchSweep", Access::kRead, [&](const Caller& caller) {
      v1::WatchSweepResponse response;
      std::string sent;
      while (!context->IsCancelled()) {
        const uint64_t seen = coordinator_.progress.version();
        const absl::Time start = absl::Now();
        ERODE_ASSIGN_OR_RETURN(*response.mutable_sweep(),
                               coordinator_.sweeps.Summarize(request->id()));
        const absl::Duration cost = absl::Now() - start;
        Restrict(caller, *response.mutable_sweep());
        if (std::string now = response.SerializeAsString(); now != sent) {
          writer->Write(response);
          sent = std::move(now);
        }
        if (response.sweep().has_end_time()) return absl::OkStatus();
        // However busy the database is, a watcher takes a small share of its time.
        absl::SleepFor(std::clamp(10 * cost, absl::Milliseconds(30), absl::Seconds(2)));
        coordinator_.progress.Wait(seen, kWatchPoll);
        ERODE_RETURN_IF_ERROR(gate_.Identify(*context).status());
      }
      return absl::CancelledError();
    });
  }

  grpc::Status CancelSweep(grpc::ServerContext* context, const v1::CancelSweepRequest* request,
                           v1::CancelSweepResponse* response) override {
    return Change(context, "CancelSweep", request->id(), [&] {
      return Answer(response->mutable_sweep(), erode::CancelSweep(database_, request->id()));
    });
  }

  grpc::Status PauseSweep(grpc::ServerContext* context, const v1::PauseSweepRequest* request,
                          v1::PauseSweepResponse* response) override {
    return Change(context, "PauseSweep", request->id(), [&] {
      return Answer(response->mutable_sweep(), erode::PauseSweep(database_, request->id()));
    });
  }

  grpc::Status ResumeSweep(grpc::ServerContext* context, const v1::ResumeSweepRequest* request,
                           v1::ResumeSweepResponse* response) override {
    return Change(context, "ResumeSweep", request->id(), [&] {
      return Answer(response->mutable_sweep(), erode::ResumeSweep(database_, request->id()));
    });
  }

  grpc::Status RetrySweep(grpc::ServerContext* context, const v1::RetrySweepRequest* request,
                          v1::RetrySweepResponse* response) override {
    return Change(context, "RetrySweep", request->id(), [&] {
      return Answer(response->mutable_sweep(), erode::RetrySweep(database_, request->id()));
    });
  }

  grpc::Status ExtendSweep(grpc::ServerContext* context, const v1::ExtendSweepRequest* request,
                           v1::ExtendSweepResponse* response) override {
    return Change(context, "ExtendSweep", request->id(), [&] {
      ERODE_ASSIGN_OR_RETURN(const std::string owner, OwnerOfSweep(database_, request->id()));
      ERODE_RETURN_IF_ERROR(CheckSubmission(coordinator_.accounts, owner, request->spec()));
      return Answer(response, erode::ExtendSweep(database_, request->id(), request->spec()));
    });
  }

  grpc::Status DeleteSweep(grpc::ServerContext* context, const v1::DeleteSweepRequest* request,
                           v1::DeleteSweepResponse* response) override {
    return Change(context, "DeleteSweep", request->id(),
                  [&] { return Answer(response, erode::DeleteSweep(database_, request->id())); });
  }

  grpc::Status ListWorkers(grpc::ServerContext* context, const v1::ListWorkersRequest* /*request*/,
                           v1::ListWorkersResponse* response) override {
    return gate_.Serve(context, "ListWorkers", Access::kRead, [&](const Caller&) {
      return Answer(response, erode::ListWorkers(database_));
    });
  }

  grpc::Status StreamRuns(grpc::ServerContext* context, const v1::StreamRunsRequest* request,
                          grpc::ServerWriter<v1::StreamRunsResponse>* writer) override {
    return gate_.Serve(context, "StreamRuns", Access::kRead, [&](const Caller& caller) {
      const int64_t id = request->sweep_id();
      ERODE_ASSIGN_OR_RETURN(const std::string owner, OwnerOfSweep(database_, id));
      const RunReader::Detail detail{.tables = request->include_tables(),
                                     .private_parts = caller.Manages(owner),
                                     .headlines_only = request->headlines_only()};
      if (detail.tables && !detail.private_parts)
        return NotYours(absl::StrCat("sweep ", id), owner);
      return coordinator_.runs.ReadSweep(id, detail, [&](std::vector<v1::Run> runs) {
        return WriteRuns(*writer, std::move(runs));
      });
    });
  }

  grpc::Status GetRun(grpc::ServerContext* context, const v1::GetRunRequest* request,
                      v1::GetRunResponse* response) override {
    return gate_.Serve(context, "GetRun", Access::kChange, [&](const Caller& caller) {
      ERODE_ASSIGN_OR_RETURN(v1::GetRunResponse found, coordinator_.runs.Get(request->id()));
      if (!caller.Manages(found.owner())) {
        return NotYours(absl::StrCat("run ", request->id()), found.owner());
      }
      *response = std::move(found);
      return absl::OkStatus();
    });
  }

  grpc::Status StreamDrift(grpc::ServerContext* context, const v1::StreamDriftRequest* request,
                           grpc::ServerWriter<v1::StreamDriftResponse>* writer) override {
    return gate_.Serve(context, "StreamDrift", Access::kRead, [&](const Caller&) {
      ERODE_RETURN_IF_ERROR(OwnerOfSweep(database_, request->sweep_id()).status());
      return ReadDrift(database_, request->sweep_id(),
                       [&](const v1::StreamDriftResponse& page) { return writer->Write(page); });
    });
  }

 private:
  // Serves a call that changes a sweep.
  grpc::Status Change(grpc::ServerContext* context, const std::string& method, int64_t id,
                      absl::FunctionRef<absl::Status()> body) {
    return gate_.Serve(context, method, Access::kChange, [&](const Caller& caller) {
      ERODE_RETURN_IF_ERROR(CheckManages(database_, caller, id));
      ERODE_RETURN_IF_ERROR(body());
      coordinator_.work.Notify();
      coordinator_.progress.Notify();
      return absl::OkStatus();
    });
  }

  Coordinator& coordinator_;
  Database& database_;
  Gate gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSweepService(Coordinator& coordinator) {
  return std::make_unique<SweepService>(coordinator);
}

}  // namespace erode
