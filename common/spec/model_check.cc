#include "common/spec/model_check.h"

#include "common/spec/check.h"
#include "common/spec/reflection.h"
#include "common/status.h"

namespace erode {

absl::Status CheckModel(const v1::Model& model, const std::string& path) {
  if (model.source().empty() == (model.architecture() == v1::Model::ARCHITECTURE_UNSPECIFIED)) {
    return BadInput(path, ": give either a source, or an architecture to train");
  }
  if (!model.source().empty()) {
    std::vector<const Field*> fields;
    v1::Model::GetReflection()->ListFields(model, &fields);
    if (fields.back()->number() <= v1::Model::kLabelFieldNumber) return absl::OkStatus();
    return BadInput(FieldPath(path, *fields.back()), ": is for an architecture, not a source");
  }
  if (!model.has_train()) return BadInput(path, ".train: is required with an architecture");
  for (int i = 0; const uint32_t width : model.widths()) {
    if (width < 1 || width > kMaxFilterWidth || i >= kMaxFilterWidth) {
      return BadInput(ElementPath(path + ".widths", i), ": give up to ", kMaxFilterWidth,
                      " widths, each from 1 to ", kMaxFilterWidth);
    }
    ++i;
  }
  if (!model.train().has_data()) return BadInput(path, ".train.data: is required");
  return absl::OkStatus();
}

}  // namespace erode
