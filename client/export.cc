#include "client/export.h"

#include <map>

#include <absl/strings/str_replace.h>

#include "client/axes.h"
#include "client/csv_writer.h"
#include "client/display/describe.h"
#include "client/transcripts.h"
#include "common/status.h"

namespace erode {
namespace {

class Exporter {
 public:
  explicit Exporter(std::filesystem::path folder) : folder_(std::move(folder)) {}

  absl::Status Add(const v1::Run& run) {
    CsvCells start;
    start.Raw(absl::StrCat(run.id()));
    for (const std::string& axis : axes_) start.Text(AxisOf(run, axis));
    for (const v1::Result& result : run.results()) {
      ERODE_RETURN_IF_ERROR(AddMetrics(start, result));
      for (const v1::Table& table : result.tables()) {
        if (table.name() == kTranscriptsTable) continue;
        ERODE_RETURN_IF_ERROR(AddTable(start, result.evaluation(), table));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Commit() {
    // Even a sweep with no results gets this file.
    ERODE_RETURN_IF_ERROR(Metrics().status());
    for (auto& [name, file] : files_) ERODE_RETURN_IF_ERROR(file.Commit());
    return absl::OkStatus();
  }

 private:
  // The file with this name, begun with the axes and `columns` if it is new.
  absl::StatusOr<CsvWriter*> File(const std::string& name,
                                  const std::vector<std::string_view>& columns) {
    if (const auto open = files_.find(name); open != files_.end()) return &open->second;
    ERODE_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(folder_ / name));
    CsvWriter& writer = files_.emplace(name, std::move(file)).first->second;
    CsvCells header;
    header.Text("run");
    for (const std::string& axis : axes_) header.Text(axis);
    for (const std::string_view column : columns) header.Text(column);
    ERODE_RETURN_IF_ERROR(writer.Write(header));
    return &writer;
  }

  absl::StatusOr<CsvWriter*> Metrics() {
    return File("metrics.csv", {"evaluation", "scope", "metric", "value", "undefined", "floor"});
  }

  absl::Status AddMetrics(const CsvCells& start, const v1::Result& result) {
    ERODE_ASSIGN_OR_RETURN(CsvWriter* const file, Metrics());
    for (const v1::Metric& metric : result.metrics()) {
      CsvCells line = start;
      line.Text(result.evaluation())
          .Text(metric.scope())
          .Text(metric.name())
          .Number(metric.value())
          .Text(metric.undefined_reason().empty() ? result.undefined_reason()
                                                  : metric.undefined_reason());
      ERODE_RETURN_IF_ERROR(
          file->Write(metric.has_floor() ? line.Number(metric.floor()) : line.Text("")));
    }
    return absl::OkStatus();
  }

  absl::Status AddTable(const CsvCells& start, const std::string& evaluation,
                        const v1::Table& table) {
    std::vector<std::string_view> names;
    int rows = 0;
    for (const v1::Table::Column& column : table.columns()) {
      names.push_back(column.name());
      rows = std::max({rows, column.numbers_size(), column.texts_size()});
    }
    const std::string name =
        absl::StrReplaceAll(absl::StrCat(evaluation, "-", table.name(), ".csv"), {{"/", "_"}});
    ERODE_ASSIGN_OR_RETURN(CsvWriter* const file, File(name, names));
    for (int row = 0; row < rows; ++row) {
      CsvCells line = start;
      for (const v1::Table::Column& column : table.columns()) {
        if (row < column.numbers_size()) {
          line.Number(column.numbers(row));
        } else {
          line.Text(row < column.texts_size() ? std::string_view(column.texts(row)) : "");
        }
      }
      ERODE_RETURN_IF_ERROR(file->Write(line));
    }
    return absl::OkStatus();
  }

  std::filesystem::path folder_;
  std::vector<std::string> axes_ = AxisNames();
  std::map<std::string, CsvWriter> files_;
};

absl::Status ExportRuns(Session& session, int64_t sweep_id, const std::filesystem::path& folder) {
  Exporter exporter(folder);
  ERODE_ASSIGN_OR_RETURN(AtomicFile transcripts, AtomicFile::Create(folder / "transcripts.jsonl"));
  TranscriptReader reader(session);
  const auto add = [&](const v1::Run& run) {
    ERODE_RETURN_IF_ERROR(exporter.Add(run));
    return reader.ForEach(
        run, [&](const Transcript& each) { return transcripts.Append(each.ToJson()); });
  };
  ERODE_RETURN_IF_ERROR(session.ForEachRun(sweep_id, Session::Detail::kTables, add));
  ERODE_RETURN_IF_ERROR(transcripts.Commit());
  return exporter.Commit();
}

absl::Status ExportMetrics(Session& session, int64_t sweep_id,
                           const std::filesystem::path& folder) {
  Exporter exporter(folder);
  ERODE_RETURN_IF_ERROR(session.ForEachRun(sweep_id, Session::Detail::kMetrics,
                                           [&](const v1::Run& run) { return exporter.Add(run); }));
  return exporter.Commit();
}

absl::Status ExportDrift(Session& session, int64_t sweep_id, const std::filesystem::path& folder) {
  ERODE_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(folder / "drift.csv"));
  CsvWriter writer(std::move(file));
  const std::vector<std::string> axes = PointAxisNames();
  CsvCells header;
  for (const std::string& axis : axes) header.Text(axis);
  for (const char* column :
       {"evaluation", "scope", "metric", "previous_sweep", "previous_value", "value", "change"}) {
    header.Text(column);
  }
  ERODE_RETURN_IF_ERROR(writer.Write(header));
  ERODE_RETURN_IF_ERROR(session.ForEachDrift(sweep_id, [&](const v1::Drift& drift) {
    CsvCells line;
    for (const std::string& axis : axes) line.Text(AxisOf(drift, axis));
    line.Text(drift.evaluation()).Text(drift.scope()).Text(drift.metric());
    line.Raw(absl::StrCat(drift.previous_sweep_id())).Number(drift.previous_value());
    return writer.Write(line.Number(drift.value()).Number(drift.value() - drift.previous_value()));
  }));
  return writer.Commit();
}

}  // namespace

absl::Status ExportSweep(Session& session, const v1::GetSweepResponse& found,
                         const std::filesystem::path& folder) {
  const v1::Sweep& sweep = found.sweep();
  ERODE_RETURN_IF_ERROR(CreateFolder(folder));
  ERODE_RETURN_IF_ERROR(
      (sweep.restricted() ? ExportMetrics : ExportRuns)(session, sweep.id(), folder));
  if (!sweep.schedule().empty() && sweep.has_end_time()) {
    ERODE_RETURN_IF_ERROR(ExportDrift(session, sweep.id(), folder));
  }
  return WriteFile(folder / "sweep.json", ToJson(found, /*indent=*/true));
}

}  // namespace erode
