// The commands about sweeps that start by the clock.
#include <iostream>

#include "client/commands/commands.h"
#include "client/commands/options.h"
#include "client/display/describe.h"
#include "client/session.h"
#include "client/spec_loader.h"
#include "common/status.h"
#include "common/text_table.h"
#include "erode/v1/schedule_service.grpc.pb.h"

namespace erode {
namespace {

using Schedules = v1::ScheduleService::Stub;

struct AddArguments {
  v1::Schedule schedule;
  std::string spec;
  std::vector<std::string> overrides;
  bool fresh_seeds = false;
  bool upload = false;
};

struct Arguments {
  std::string name;
  std::string owner;
  bool json = false;
};

template <typename Request>
Request Naming(const Arguments& arguments) {
  Request request;
  request.set_name(arguments.name);
  request.set_owner(arguments.owner);
  return request;
}

absl::Status CheckUp(const Session& session) {
  if (session.HasStandingWorkers()) return absl::OkStatus();
  return BadInput("nothing would run the schedule; start `erode up` first");
}

// In the schedule's own zone, if this machine knows it.
std::string NextTime(const v1::Schedule& schedule) {
  absl::TimeZone zone = absl::UTCTimeZone();
  if (!schedule.time_zone().empty()) absl::LoadTimeZone(schedule.time_zone(), &zone);
  return absl::StrCat(DescribeTime(schedule.next_time(), zone), " ", zone.name());
}

int PrintState(const v1::Schedule& schedule) {
  std::cout << "Schedule " << Printable(schedule.name())
            << (schedule.paused() ? " is paused" : " next fires at " + NextTime(schedule)) << ".\n";
  return 0;
}

// Whether the error begins with a field of the spec, and not with one of the schedule.
bool IsAboutSpec(const absl::Status& error) {
  const std::string_view field = error.message().substr(0, error.message().find_first_of(".[:"));
  return field != "name" && v1::SweepSpec::descriptor()->FindFieldByName(field) != nullptr;
}

absl::StatusOr<int> Add(const std::string& server, const AddArguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const LoadedSpec spec,
                         LoadedSpec::Load(arguments.spec, arguments.overrides,
                                          {.in_place = !arguments.upload, .keep_links = true}));
  ERODE_ASSIGN_OR_RETURN(const auto session, Session::Open(server));
  ERODE_RETURN_IF_ERROR(CheckUp(*session));
  v1::CreateScheduleRequest request;
  *request.mutable_schedule() = arguments.schedule;
  request.mutable_schedule()->set_fresh_seeds(arguments.fresh_seeds);
  ERODE_ASSIGN_OR_RETURN(*request.mutable_spec(),
                         spec.UploadInputs(std::bind_front(&Session::Upload, session.get())));
  const auto added = session->Call(&Schedules::CreateSchedule, request);
  if (!added.ok()) {
    return IsAboutSpec(added.status()) ? spec.source().Locate(added.status()) : added.status();
  }
  for (const std::string& path : spec.UnseenPaths()) {
    std::cerr << Printable(path) << " is not on this machine; the workers must find it.\n";
  }
  return PrintState(added->schedule());
}

std::string DescribeLatest(const v1::Schedule& schedule) {
  if (!schedule.has_latest_sweep()) return "";
  const v1::Sweep& sweep = schedule.latest_sweep();
  return absl::StrCat(
      sweep.id(), " ", StateName(sweep.state()),
      schedule.skipped() > 0
          ? absl::StrCat(", ", Count(schedule.skipped(), "firing"), " skipped since")
          : "");
}

absl::StatusOr<int> List(Session& session, const Arguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const auto listed,
                         session.Call(&Schedules::ListSchedules, v1::ListSchedulesRequest()));
  if (arguments.json) {
    std::cout << ToJson(listed, /*indent=*/true);
    return 0;
  }
  std::vector<TextRow> rows = {{"schedule", "owner", "cron", "seeds", "next", "latest sweep"}};
  for (const v1::Schedule& schedule : listed.schedules()) {
    rows.push_back({schedule.name(), DescribeOwner(schedule.owner()), schedule.cron(),
                    schedule.fresh_seeds() ? "fresh" : "",
                    schedule.paused() ? "paused" : NextTime(schedule), DescribeLatest(schedule)});
  }
  std::cout << (listed.schedules().empty() ? "No schedules yet.\n" : RenderTable(rows));
  if (!listed.schedules().empty() && !session.HasStandingWorkers())
    std::cerr << "They run only while `erode up` does.\n";
  return 0;
}

template <bool kResume>
absl::StatusOr<int> Switch(Session& session, const Arguments& arguments) {
  if (kResume) ERODE_RETURN_IF_ERROR(CheckUp(session));
  auto request = Naming<v1::PauseScheduleRequest>(arguments);
  request.set_resume(kResume);
  ERODE_ASSIGN_OR_RETURN(const auto changed, session.Call(&Schedules::PauseSchedule, request));
  return PrintState(changed.schedule());
}

absl::StatusOr<int> RunNow(Session& session, const Arguments& arguments) {
  ERODE_RETURN_IF_ERROR(CheckUp(session));
  ERODE_ASSIGN_OR_RETURN(const auto fired, session.Call(&Schedules::RunSchedule,
                                                        Naming<v1::RunScheduleRequest>(arguments)));
  std::cout << fired.sweep().id() << '\n';
  return 0;
}

absl::StatusOr<int> Remove(Session& session, const Arguments& arguments) {
  ERODE_RETURN_IF_ERROR(
      session.Call(&Schedules::DeleteSchedule, Naming<v1::DeleteScheduleRequest>(arguments))
          .status());
  std::cout << "Removed schedule " << Printable(arguments.name) << ". Its sweeps stay.\n";
  return 0;
}

void AddAddCommand(CommandLine& line, CLI::App& family) {
  const auto [command, arguments] = line.Add(family, "add", "Add a schedule", Add);
  v1::Schedule& schedule = arguments.schedule;
  command.add_option("NAME", *schedule.mutable_name(), "Up to 64 letters, digits and ._@-")
      ->required()
      ->check(ValidText());
  command.add_option("SPEC", arguments.spec, "A YAML or JSON file, which is read now")->required();
  command.add_option("--cron", *schedule.mutable_cron(), R"(When, as in "0 2 * * *" or @daily)")
      ->required()
      ->check(ValidText());
  command
      .add_option("--timezone", *schedule.mutable_time_zone(), "As in Europe/Berlin. Default: UTC")
      ->type_name("ZONE")
      ->check(ValidText());
  command.add_flag("--fresh-seeds", arguments.fresh_seeds, "Give each firing seeds of its own");
  command.add_flag("--upload", arguments.upload,
                   "Freeze the inputs as they are now. Default: each firing reads them anew");
  AddOverrides(command, arguments.overrides);
  AddSweepOptions(command, *schedule.mutable_options());
}

}  // namespace

void AddScheduleCommands(CommandLine& line) {
  CLI::App& family = CommandLine::AddFamily(line.root(), "schedule", "Start sweeps by the clock");
  AddAddCommand(line, family);
  const auto list = line.Add(family, "list", "List the schedules", List);
  AddJsonFlag(list.command, list.arguments.json);
  for (const auto [command, arguments] :
       {line.Add(family, "pause", "Let a schedule's times pass", Switch<false>),
        line.Add(family, "resume", "Let a paused schedule fire again", Switch<true>),
        line.Add(family, "run-now", "Fire a schedule, and print the sweep's id", RunNow),
        line.Add(family, "remove", "Remove a schedule, keeping its sweeps", Remove)}) {
    command.add_option("NAME", arguments.name, "A schedule's name")->required()->check(ValidText());
    command.add_option("--owner", arguments.owner, "For admins: whose it is")->check(ValidText());
  }
}

}  // namespace erode
