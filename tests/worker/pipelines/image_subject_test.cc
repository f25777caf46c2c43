#include "worker/pipelines/image_subject.h"

#include <set>

#include <ATen/ops/cat.h>

#include "tests/worker/each_device.h"
#include "tests/worker/random_image_model.h"

namespace erode {
namespace {

using testing::FloatNear;
using testing::Pointwise;

class ImageSubjectTest : public DeviceTest {
 protected:
  ImageSubject Make(int64_t cache_bytes) { return {*model_, {devices(), cache_bytes}, progress_}; }

  std::vector<float> Classify(ImageSubject& subject, const v1::Damage& point) const {
    subject.Apply(Damage::Resolve(point, *model_, "model").value());
    return subject.Classify(images_).value();
  }

  static v1::Damage Noise(std::string_view layers) { return PointOf("gaussian_noise", layers); }

  const ImageGraph graph_ = ImageGraphOf(kTinyResNet);
  const std::unique_ptr<TrainedModel> model_ = RandomImageModel(graph_);
  // More than one batch.
  v1::EncodedImages images_ = RandomImages(graph_, 260);
  EngineProgress progress_;
};

TEST_P(ImageSubjectTest, AgreesWithTheCpu) {
  ImageSubject subject = Make(0);
  ImageSubject reference(*model_, {"cpu"}, progress_);
  const std::vector<float> logits = Classify(subject, Noise("all"));
  EXPECT_EQ(logits.size(), 260 * 4);
  EXPECT_THAT(logits, Pointwise(FloatNear(1e-4), Classify(reference, Noise("all"))));
}

TEST_P(ImageSubjectTest, NeitherTheCacheNorEarlierDamageChangesABit) {
  // The smaller budget holds only the last batch.
  for (const int64_t budget : {20'000, 10'000'000}) {
    ImageSubject subject = Make(budget);
    for (const v1::Damage& point : {Noise("2"), Noise("glob:n2.*"), Noise("4"), v1::Damage(),
                                    Noise("0"), Noise("1"), Noise("3")}) {
      EngineProgress progress;
      ImageSubject fresh(*model_, {devices(), 0}, progress);
      EXPECT_EQ(Classify(subject, point), Classify(fresh, point));
      EXPECT_GT(progress_.cache_bytes, 0);
      EXPECT_LE(progress_.cache_bytes, budget);
    }
  }
}

TEST_P(ImageSubjectTest, DoesNotRunIntactLayersAgainUntilItForgetsThem) {
  ImageSubject subject = Make(10'000'000);
  const std::vector<float> logits = Classify(subject, Noise("2"));
  std::ranges::fill(*images_.mutable_pixels(), 0);
  EXPECT_EQ(Classify(subject, Noise("2")), logits);
  subject.ForgetActivations();
  EXPECT_EQ(progress_.cache_bytes, 0);
  EXPECT_NE(Classify(subject, Noise("2")), logits);
}

TEST_P(ImageSubjectTest, RedrawsTheNoiseForEachImage) {
  images_ = RandomImages(graph_, 3);
  std::ranges::fill(*images_.mutable_pixels(), 0);
  v1::Damage point = Noise("2");
  v1::Erosion& erosion = *point.mutable_method()->mutable_erosions(0);
  erosion.mutable_gaussian_noise()->set_redraw(v1::REDRAW_PROMPT);
  ImageSubject subject = Make(10'000'000);
  const std::vector<float> logits = Classify(subject, point);
  EXPECT_EQ(std::set(logits.begin(), logits.end()).size(), 3 * 4);
  EXPECT_EQ(subject.Classify(images_).value(), logits);
}

TEST_P(ImageSubjectTest, RecordsLayersInTheOrderOfTheImages) {
  ImageSubject subject = Make(0);
  const std::vector<float> logits = Classify(subject, Noise("all"));
  std::map<int, std::vector<at::Tensor>> seen;
  const auto keep = [&](int layer, const at::Tensor& maps) { seen[layer].push_back(maps.clone()); };
  ASSERT_THAT(subject.Record(images_, {{2, 4}, keep}), IsOk());
  EXPECT_EQ(seen.size(), 2);
  EXPECT_EQ(at::cat(seen[2]).sizes().vec(), (std::vector<int64_t>{260, 6, 6, 6}));
  const at::Tensor last = at::cat(seen[4]).cpu();
  EXPECT_EQ(std::vector(last.data_ptr<float>(), last.data_ptr<float>() + last.numel()), logits);
}

TEST_P(ImageSubjectTest, GivesUpWhenAbandoned) {
  ImageSubject subject = Make(0);
  Classify(subject, {});
  progress_.abandon = true;
  EXPECT_EQ(subject.Classify(images_).status().code(), absl::StatusCode::kCancelled);
}

ERODE_TEST_ON_EACH_DEVICE_IN_FP32(ImageSubjectTest);

}  // namespace
}  // namespace erode
