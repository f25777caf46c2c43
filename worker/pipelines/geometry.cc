// The geometry of the classes' manifolds in each layer, and each layer's likeness to the intact
// one.
#include "worker/analysis/geometry.h"

#include <cmath>

#include "common/status.h"
#include "worker/analysis/similarity.h"
#include "worker/pipelines/activations.h"
#include "worker/pipelines/geometry_plan.h"

namespace erode {
namespace {

using Baselines = google::protobuf::RepeatedPtrField<v1::PreparedGeometry::Baseline>;

constexpr auto kHigher = v1::Metric::DIRECTION_HIGHER_IS_BETTER;
constexpr auto kLower = v1::Metric::DIRECTION_LOWER_IS_BETTER;

v1::Metric::Direction DirectionOf(const GeometryMeasure& measure) {
  if (measure.overall == &LayerGeometry::rank) return v1::Metric::DIRECTION_UNSPECIFIED;
  return measure.overall == &LayerGeometry::capacity ? kHigher : kLower;
}

absl::Status Survey(Subject& subject, const v1::PreparedGeometry& details,
                    absl::FunctionRef<void(int index, const Points&)> visit) {
  return SurveyLayers(
      SurveyedLayersOf(details), SurveyOptionsOf(details),
      [&](std::span<const int> blocks, TakePoint take) {
        return RecordActivations(subject, details, blocks, take);
      },
      [&](int index, const Points& points) {
        if (subject.abandoned()) return absl::CancelledError("the run was abandoned");
        visit(index, points);
        return absl::OkStatus();
      });
}

// Leaves `baselines` as they were if it fails.
absl::Status FindBaselines(Subject& intact, const v1::PreparedGeometry& details,
                           Baselines& baselines) {
  std::vector<v1::PreparedGeometry::Baseline> found(details.layers_size());
  ERODE_RETURN_IF_ERROR(Survey(intact, details, [&](int index, const Points& points) {
    const auto [reason, products] = Represent(points, SurveyOptionsOf(details).examples);
    found[index].set_undefined_reason(reason);
    found[index].mutable_products()->Assign(products.begin(), products.end());
  }));
  baselines.Assign(found.begin(), found.end());
  return absl::OkStatus();
}

absl::Status AddBaseline(v1::PreparedEvaluation& prepared, Subject& intact) {
  auto details = DetailsOf<v1::PreparedGeometry>(prepared);
  ERODE_RETURN_IF_ERROR(FindBaselines(intact, details, *details.mutable_baselines()));
  prepared.set_details(details.SerializeAsString());
  return absl::OkStatus();
}

class GeometryEvaluator : public Evaluator {
 public:
  GeometryEvaluator(const v1::PreparedEvaluation& prepared, const TreeOptions& /*options*/)
      : details_(DetailsOf<v1::PreparedGeometry>(prepared)),
        settings_(details_.settings()),
        classes_(EqualClasses(details_.classes_size(), settings_.points())),
        shuffled_(ShuffleLabels(classes_, settings_.seed())) {
    baselines_.Swap(details_.mutable_baselines());
  }

  absl::StatusOr<v1::Result> Evaluate(Subject& subject) const override {
    if (baselines_.empty()) {
      ERODE_RETURN_IF_ERROR(
          subject.WhileIntact([&] { return FindBaselines(subject, details_, baselines_); }));
    }
    std::vector<v1::Result> overall(details_.layers_size());
    std::vector<v1::Result> by_class(details_.layers_size());
    ERODE_RETURN_IF_ERROR(Survey(subject, details_, [&](int index, const Points& points) {
      Measure(details_.layers(index).name(), points, overall[index], by_class[index]);
      Compare(index, points, overall[index]);
    }));
    overall[HeadlineLayer(subject)].mutable_metrics(0)->set_headline(true);
    v1::Result result;
    for (const v1::Result& part : overall) result.MergeFrom(part);
    for (const v1::Result& part : by_class) result.MergeFrom(part);
    return result;
  }

 private:
  // The last one that is measured, short of a classifier's outputs.
  int HeadlineLayer(const Subject& subject) const {
    const Anatomy& anatomy = subject.model().anatomy();
    const int last = details_.layers_size() - 1;
    const bool outputs = anatomy.heads == 0 && details_.layers(last).block() + 1 == anatomy.blocks;
    return outputs && last > 0 ? last - 1 : last;
  }

  void Measure(const std::string& layer, const Points& points, v1::Result& overall,
               v1::Result& by_class) const {
    const GeometryOptions options{settings_.samples(), settings_.kappa(), settings_.seed()};
    const LayerGeometry found = MeasureGeometry(points, classes_, options);
    const LayerGeometry floor = settings_.shuffled() && found.undefined_reason.empty()
                                    ? MeasureGeometry(points, shuffled_, options)
                                    : LayerGeometry();
    for (const GeometryMeasure& measure : kGeometryMeasures) {
      v1::Metric& metric =
          AddMetric(overall, layer, measure.name, found.*measure.overall, DirectionOf(measure));
      metric.set_undefined_reason(found.undefined_reason);
      if (!floor.classes.empty()) metric.set_floor(floor.*measure.overall);
    }
    for (size_t index = 0; settings_.per_class() && index < found.classes.size(); ++index) {
      const std::string scope = absl::StrCat(layer, "/", details_.classes(index));
      for (const GeometryMeasure& measure : kGeometryMeasures) {
        if (measure.of_class == nullptr) continue;
        AddMetric(by_class, scope, absl::StrCat("class_", measure.name),
                  found.classes[index].*measure.of_class, DirectionOf(measure));
      }
    }
  }

  void Compare(int index, const Points& points, v1::Result& result) const {
    const v1::PreparedGeometry::Baseline& intact = baselines_[index];
    Representation now = Represent(points, SurveyOptionsOf(details_).examples);
    if (now.undefined_reason.empty() && !intact.undefined_reason().empty()) {
      now.undefined_reason = intact.undefined_reason() + " in the intact model";
    }
    const auto add = [&](std::string_view name, auto compare) {
      const bool defined = now.undefined_reason.empty();
      const double value = defined ? compare(now.products, intact.products()) : NAN;
      v1::Metric& metric = AddMetric(result, details_.layers(index).name(), name, value, kHigher);
      if (!std::isnan(value)) return;
      metric.set_value(NAN);
      metric.set_undefined_reason(defined ? "constant: all the examples are equally far apart"
                                          : now.undefined_reason);
    };
    add("cka", KernelAlignment);
    add("rsa", RepresentationalSimilarity);
  }

  v1::PreparedGeometry details_;
  const v1::Geometry& settings_;
  const Classes classes_;
  const Classes shuffled_;
  // Planning never runs a language model, so its first run in each worker fills these in.
  mutable Baselines baselines_;
};

}  // namespace

const Pipeline kGeometry = {.kind = "geometry",
                            .prepare = PrepareGeometry,
                            .load = Load<GeometryEvaluator>,
                            .prepare_trained = PrepareTrainedGeometry,
                            .add_baseline = AddBaseline,
                            .fits = FitsGeometry};

}  // namespace erode
