#include "common/spec/model_check.h"

#include <algorithm>
#include <initializer_list>

#include "common/spec/check.h"
#include "common/spec/reflection.h"
#include "common/status.h"

namespace erode {
namespace {

// Refuses the first of these fields that `message` sets.
absl::Status Refuse(const Message& message, const std::string& path,
                    std::initializer_list<std::string_view> names, std::string_view cause) {
  std::vector<const Field*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const Field* field : fields) {
    if (std::ranges::count(names, field->name()) == 0) continue;
    return BadInput(FieldPath(path, *field), ": ", cause);
  }
  return absl::OkStatus();
}

absl::Status CheckTextModel(const v1::Model& model, const std::string& path) {
  const v1::Training& training = model.train();
  const std::string train = path + ".train";
  constexpr std::string_view kCause = "is for image models, and not for text_cnn";
  ERODE_RETURN_IF_ERROR(Refuse(model, path, {"width", "batch_norm"}, kCause));
  ERODE_RETURN_IF_ERROR(Refuse(training, train, {"images"},
                               "is for image models; text_cnn reads its texts from `data`"));
  ERODE_RETURN_IF_ERROR(Refuse(
      training, train, {"pool", "probe", "momentum", "weight_decay", "augment", "prune"}, kCause));
  for (int i = 0; const uint32_t width : model.widths()) {
    if (width < 1 || width > kMaxFilterWidth || i >= kMaxFilterWidth) {
      return BadInput(ElementPath(path + ".widths", i), ": give up to ", kMaxFilterWidth,
                      " widths, each from 1 to ", kMaxFilterWidth);
    }
    ++i;
  }
  return training.has_data() ? absl::OkStatus() : BadInput(train, ".data: is required");
}

absl::Status CheckImageModel(const v1::Model& model, const std::string& path) {
  const v1::Training& training = model.train();
  const std::string train = path + ".train";
  constexpr std::string_view kCause = "is for text_cnn, and not for image models";
  ERODE_RETURN_IF_ERROR(
      Refuse(model, path, {"widths"}, "is for text_cnn; an image model has one `width`"));
  ERODE_RETURN_IF_ERROR(Refuse(model, path, {"embedding_size", "filters", "max_words"}, kCause));
  ERODE_RETURN_IF_ERROR(Refuse(training, train, {"dropout"}, kCause));
  ERODE_RETURN_IF_ERROR(Refuse(
      training, train, {"data"},
      model.source().empty()
          ? "is for texts; an image model reads `images`"
          : "is for texts; only an image model is trained from a source, and it reads `images`"));
  if (model.architecture() >= v1::Model::ARCHITECTURE_RESNET18 && model.has_batch_norm() &&
      !model.batch_norm()) {
    return BadInput(path, ".batch_norm: only a VGG can do without it");
  }
  return training.has_images() ? absl::OkStatus() : BadInput(train, ".images: is required");
}

}  // namespace

bool IsImageModel(const v1::Model& model) {
  return model.has_train() && model.architecture() != v1::Model::ARCHITECTURE_TEXT_CNN;
}

uint32_t TotalEpochs(const v1::Training& training) {
  return training.epochs() + training.prune().epochs();
}

absl::Status CheckModel(const v1::Model& model, const std::string& path) {
  if (model.source().empty() == (model.architecture() == v1::Model::ARCHITECTURE_UNSPECIFIED)) {
    return BadInput(path, ": give either a source, or an architecture to train");
  }
  if (!model.source().empty()) {
    ERODE_RETURN_IF_ERROR(Refuse(
        model, path, {"embedding_size", "filters", "widths", "max_words", "width", "batch_norm"},
        "is for an architecture, not a source"));
    if (!model.has_train()) return absl::OkStatus();
  } else if (!model.has_train()) {
    return BadInput(path, ".train: is required with an architecture");
  } else if (model.train().has_epochs() && model.train().epochs() == 0) {
    return BadInput(path, ".train.epochs: can be 0 only for a pretrained model, with a `source`");
  }
  return IsImageModel(model) ? CheckImageModel(model, path) : CheckTextModel(model, path);
}

}  // namespace erode
