#include "client/display/transcript_views.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "client/axes.h"

namespace erode {
namespace {

std::string ShownAxis(const v1::Run& run, const std::string& axis) {
  static const std::vector<std::string> doses = DoseNames();
  std::string value = AxisOf(run, axis);
  if (value.empty() || std::ranges::find(doses, axis) == doses.end()) return value;
  return Rounded(std::strtod(value.c_str(), nullptr), 4);
}

std::string Marked(std::string_view mark, std::string_view bytes) {
  std::string text;
  for (const std::string_view line : absl::StrSplit(bytes, '\n')) {
    absl::StrAppend(&text, mark, line.empty() ? "" : " ", Printable(line), "\n");
  }
  return text;
}

// "2/5", or nothing if there are no right answers to give.
std::string Score(const Transcript& transcript) {
  const std::optional<double> correct = transcript.Number("correct");
  return correct ? absl::StrCat(*correct, "/", transcript.prompt.items_size()) : "";
}

std::string Subject(const Transcript& transcript) {
  return absl::StrCat(transcript.result.evaluation(), " item ", transcript.Text("item"));
}

}  // namespace

std::string DescribeTranscript(const Transcript& transcript) {
  std::vector<std::string> axes;
  for (const std::string& axis : AxisNames()) {
    const std::string value = ShownAxis(transcript.run, axis);
    if (value.empty()) continue;
    axes.push_back(axis == "model" ? value : absl::StrCat(axis, " ", value));
  }
  std::vector<std::string_view> notes = transcript.Symptoms();
  const std::string score = Score(transcript) + " right";
  if (transcript.Number("correct")) notes.insert(notes.begin(), score);
  const std::string heading =
      absl::StrCat("Run ", transcript.run.id(), " (", absl::StrJoin(axes, ", "), "), ",
                   Subject(transcript), notes.empty() ? "" : ": ", absl::StrJoin(notes, ", "));
  return absl::StrCat(Printable(heading), "\n", Marked(">", transcript.prompt.text()),
                      Marked("<", transcript.Text("response")), "\n");
}

void SideBySide::Add(const Transcript& transcript) {
  std::vector<std::string> axes = AxisNames();
  std::erase(axes, "model");
  const std::string title =
      absl::StrCat(AxisOf(transcript.run, "model"), ", ", Subject(transcript));
  std::vector<TextRow>& rows =
      tables_[absl::StrCat(Printable(title), "\n", Marked(">", transcript.prompt.text()))];
  if (rows.empty()) {
    TextRow& header = rows.emplace_back(axes);
    header.insert(header.begin(), "run");
    header.insert(header.end(), {"right", "symptoms", "response"});
  }
  TextRow row = {absl::StrCat(transcript.run.id())};
  for (const std::string& axis : axes) row.push_back(ShownAxis(transcript.run, axis));
  row.insert(row.end(), {Score(transcript), std::string(transcript.Text("symptoms")), ""});
  for (const std::string_view line : absl::StrSplit(transcript.Text("response"), '\n')) {
    row.back() = absl::StrCat("< ", line);
    bytes_ += line.size() + row.size() * sizeof(std::string);
    rows.push_back(std::exchange(row, TextRow(row.size())));
  }
}

std::string SideBySide::Take() {
  std::string text;
  for (auto& [heading, rows] : std::exchange(tables_, {})) {
    absl::StrAppend(&text, heading, "\n", RenderTable(std::move(rows)), "\n");
  }
  bytes_ = 0;
  return text;
}

}  // namespace erode
