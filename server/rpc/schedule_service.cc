#include "common/status.h"
#include "common/text.h"
#include "erode/v1/schedule_service.grpc.pb.h"
#include "server/rpc/services.h"
#include "server/rpc/submission.h"
#include "server/store/ownership.h"

namespace erode {
namespace {

class ScheduleService final : public v1::ScheduleService::Service {
 public:
  explicit ScheduleService(Coordinator& coordinator)
      : coordinator_(coordinator), schedules_(coordinator.schedules), gate_(coordinator) {}

  grpc::Status CreateSchedule(grpc::ServerContext* context,
                              const v1::CreateScheduleRequest* request,
                              v1::CreateScheduleResponse* response) override {
    const v1::Schedule& schedule = request->schedule();
    return Change(context, "CreateSchedule", schedule.owner(), [&](const std::string& owner) {
      ERODE_RETURN_IF_ERROR(At("name", CheckName(schedule.name())));
      ERODE_RETURN_IF_ERROR(CheckOptions(schedule.options()));
      ERODE_RETURN_IF_ERROR(CheckSubmission(coordinator_.accounts, owner, request->spec()));
      return Answer(response->mutable_schedule(),
                    schedules_.Create(owner, schedule, request->spec()));
    });
  }

  grpc::Status ListSchedules(grpc::ServerContext* context,
                             const v1::ListSchedulesRequest* /*request*/,
                             v1::ListSchedulesResponse* response) override {
    return gate_.Serve(context, "ListSchedules", Access::kRead, [&](const Caller& caller) {
      ERODE_ASSIGN_OR_RETURN(*response, schedules_.List());
      for (v1::Schedule& schedule : *response->mutable_schedules()) {
        if (schedule.has_latest_sweep()) Restrict(caller, *schedule.mutable_latest_sweep());
      }
      return absl::OkStatus();
    });
  }

  grpc::Status PauseSchedule(grpc::ServerContext* context, const v1::PauseScheduleRequest* request,
                             v1::PauseScheduleResponse* response) override {
    return Change(context, "PauseSchedule", request->owner(), [&](const std::string& owner) {
      return Answer(response->mutable_schedule(),
                    schedules_.SetPaused(owner, request->name(), !request->resume()));
    });
  }

  grpc::Status RunSchedule(grpc::ServerContext* context, const v1::RunScheduleRequest* request,
                           v1::RunScheduleResponse* response) override {
    return Change(context, "RunSchedule", request->owner(), [&](const std::string& owner) {
      ERODE_ASSIGN_OR_RETURN(*response->mutable_sweep(),
                             schedules_.FireNow(owner, request->name()));
      coordinator_.work.Notify();
      return absl::OkStatus();
    });
  }

  grpc::Status DeleteSchedule(grpc::ServerContext* context,
                              const v1::DeleteScheduleRequest* request,
                              v1::DeleteScheduleResponse* /*response*/) override {
    return Change(context, "DeleteSchedule", request->owner(), [&](const std::string& owner) {
      return schedules_.Delete(owner, request->name());
    });
  }

 private:
  // Serves a call that changes a schedule of `named`, or by default of the caller.
  grpc::Status Change(grpc::ServerContext* context, const std::string& method,
                      const std::string& named,
                      absl::FunctionRef<absl::Status(const std::string& owner)> body) {
    return gate_.Serve(context, method, Access::kChange, [&](const Caller& caller) {
      const std::string& owner = named.empty() ? caller.user : named;
      return caller.Manages(owner) ? body(owner) : NotYours("the schedule", Printable(owner));
    });
  }

  Coordinator& coordinator_;
  ScheduleStore& schedules_;
  Gate gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeScheduleService(Coordinator& coordinator) {
  return std::make_unique<ScheduleService>(coordinator);
}

}  // namespace erode
