#include "client/display/plot.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/types/span.h>

#include "common/text.h"

namespace erode {
namespace {

constexpr int kWidth = 57;
constexpr int kHeight = 9;
constexpr std::array kMarkers = {"●", "▲", "■", "○", "△", "□"};

// Spreads a range of values over a number of cells.
class Scale {
 public:
  Scale(const std::vector<double>& values, int cells)
      : low_(std::ranges::min(values)), high_(std::ranges::max(values)), cells_(cells) {}

  bool logarithmic() const { return low_ > 0 && high_ >= 20 * low_; }
  double low() const { return low_; }
  double high() const { return high_; }

  double Place(double value) const {
    if (low_ == high_) return (cells_ - 1) / 2.0;
    return (Warp(value) - Warp(low_)) / (Warp(high_) - Warp(low_)) * (cells_ - 1);
  }

 private:
  double Warp(double value) const { return logarithmic() ? std::log(value) : value / 2; }

  double low_;
  double high_;
  int cells_;
};

class Canvas {
 public:
  Canvas() {
    for (auto& row : cells_) row.fill(" ");
  }

  void Put(double x, double y, const char* mark) {
    cells_.at(std::lround(y)).at(std::lround(x)) = mark;
  }

  void Join(std::pair<double, double> from, std::pair<double, double> to, const char* mark) {
    for (int step = 0; step <= kWidth; ++step) {
      const double along = static_cast<double>(step) / kWidth;
      Put(std::lerp(from.first, to.first, along), std::lerp(from.second, to.second, along), mark);
    }
  }

  std::string Row(int y) const {
    return std::string(absl::StripTrailingAsciiWhitespace(absl::StrJoin(cells_.at(y), "")));
  }

 private:
  std::array<std::array<const char*, kWidth>, kHeight> cells_;
};

Canvas Draw(absl::Span<const Plot::Series> series, std::optional<double> intact, const Scale& x,
            const Scale& y) {
  Canvas canvas;
  if (intact.has_value()) canvas.Join({0, y.Place(*intact)}, {kWidth - 1, y.Place(*intact)}, "╌");
  std::vector<std::vector<std::pair<double, double>>> lines;
  for (const Plot::Series& each : series) {
    auto& line = lines.emplace_back();
    for (const auto& [dose, value] : each.points) line.emplace_back(x.Place(dose), y.Place(value));
    std::ranges::sort(line);
    for (size_t i = 1; i < line.size(); ++i) canvas.Join(line[i - 1], line[i], "·");
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    for (const auto& [across, up] : lines[i]) canvas.Put(across, up, kMarkers.at(i));
  }
  return canvas;
}

}  // namespace

std::string RenderPlot(const Plot& plot) {
  const auto series = absl::MakeConstSpan(plot.series).subspan(0, kMarkers.size());
  std::vector<double> xs;
  std::vector<double> ys;
  if (plot.intact.has_value()) ys.push_back(*plot.intact);
  for (const Plot::Series& each : series) {
    for (const auto& [dose, value] : each.points) {
      xs.push_back(dose);
      ys.push_back(value);
    }
  }
  const Scale x(xs, kWidth);
  const Scale y(ys, kHeight);
  const Canvas canvas = Draw(series, plot.intact, x, y);

  const auto number = [](double value) { return Rounded(value, 3); };
  std::string text =
      absl::StrCat(Printable(plot.title), y.logarithmic() ? " (log scale)" : "", "\n");
  for (int row = kHeight - 1; row >= 0; --row) {
    const bool edge = row == 0 || row == kHeight - 1;
    absl::StrAppendFormat(&text, "%9s %s%s\n", edge ? number(row == 0 ? y.low() : y.high()) : "",
                          edge ? "┤" : "│", canvas.Row(row));
  }
  absl::StrAppendFormat(&text, "%9s └%s\n", "",
                        absl::StrJoin(std::vector<std::string_view>(kWidth, "─"), ""));
  absl::StrAppendFormat(&text, "%11s%-24s%-9s%24s\n", "", number(x.low()),
                        x.logarithmic() ? "log scale" : "", number(x.high()));
  for (size_t i = 0; i < series.size(); ++i) {
    absl::StrAppendFormat(&text, "%11s%s %s\n", "", kMarkers.at(i), Printable(series[i].label));
  }
  if (const size_t hidden = plot.series.size() - series.size(); hidden > 0) {
    absl::StrAppendFormat(&text, "%11s(%d more not drawn)\n", "", hidden);
  }
  if (plot.intact.has_value()) absl::StrAppendFormat(&text, "%11s╌ intact\n", "");
  return text;
}

}  // namespace erode
