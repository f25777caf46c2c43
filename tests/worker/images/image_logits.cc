// Usage: image_logits FOLDER SIDE < PIXELS > LOGITS
// Runs a pretrained model on bytes [images, SIDE, SIDE, 3], and writes fp32 [images, classes].
#include <iostream>
#include <iterator>
#include <numeric>

#include <ATen/ops/from_blob.h>

#include "common/status.h"
#include "worker/models/image/batch.h"
#include "worker/models/image/folder.h"
#include "worker/models/image/runner.h"

namespace erode {
namespace {

absl::Status WriteLogits(const std::string& folder, int side) {
  ERODE_ASSIGN_OR_RETURN(v1::StoredModel model, ReadImageModel(folder, std::nullopt));
  ERODE_ASSIGN_OR_RETURN(const ImageGraph graph, ImageGraph::Build(model.network()));
  std::vector<at::Tensor> weights;
  for (int i = 0; const TensorInfo& tensor : graph.anatomy().tensors) {
    weights.push_back(
        at::from_blob(model.mutable_tensors(i++)->data(), tensor.shape, at::kFloat).clone());
  }
  v1::EncodedImages images;
  images.set_size(side);
  images.set_pixels(std::string(std::istreambuf_iterator(std::cin), {}));
  std::vector<int32_t> indexes(images.pixels().size() / 3 / side / side);
  std::iota(indexes.begin(), indexes.end(), 0);
  const auto runner = MakeImageRunner(graph, weights);
  runner->WeightsChanged();
  const at::Tensor logits = runner->Infer(MakeImageBatch(graph.network(), images, indexes));
  std::cout << std::string_view(static_cast<const char*>(logits.const_data_ptr()), logits.nbytes());
  return absl::OkStatus();
}

}  // namespace
}  // namespace erode

int main(int count, char** arguments) {
  const absl::Status status = erode::Catching(absl::StatusCode::kInternal, [&] {
    return count == 3 ? erode::WriteLogits(arguments[1], std::stoi(arguments[2]))
                      : erode::BadInput("give a folder and a side");
  });
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
