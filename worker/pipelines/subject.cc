#include "worker/pipelines/subject.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <c10/core/InferenceMode.h>

#include "common/status.h"
#include "common/text.h"
#include "worker/models/decoder.h"
#include "worker/models/head.h"
#include "worker/models/memory.h"
#include "worker/models/tensors.h"
#include "worker/pipelines/activation_cache.h"

namespace erode {

absl::Status SetUpEngine(const EngineOptions& options, int threads) {
  if (std::string_view device = options.device; device != "cpu") {
    uint32_t index = 0;
    if (!absl::ConsumePrefix(&device, "cuda:") || !absl::SimpleAtoi(device, &index)) {
      return BadInput("--device: ", Quoted(options.device), " is neither cpu nor cuda:N");
    }
    if (index >= at::getNumGPUs()) {
      return BadInput("--device: there is no ", options.device, "; this build of LibTorch sees ",
                      Count(static_cast<int64_t>(at::getNumGPUs()), "GPU"));
    }
    setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
    at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
    at::globalContext().setDeterministicFillUninitializedMemory(false);
    at::globalContext().setAllowTF32CuBLAS(false);
    at::globalContext().setAllowTF32CuDNN(false);
  }
  // This variable would let oneDNN compute fp32 products in less precision.
  setenv("ONEDNN_DEFAULT_FPMATH_MODE", "STRICT", /*replace=*/1);
  // Idle threads would otherwise spin for 200 ms, on cores that other workers need.
  setenv("KMP_BLOCKTIME", "1", /*replace=*/0);
  if (threads > 0) at::set_num_threads(threads);
  SetUpTensorMemory();
  return absl::OkStatus();
}

struct Subject::Tensors {
  at::TensorOptions options;
  ActivationCache cache;
  std::vector<at::Tensor> weights;
};

Subject::Subject(const ModelFolder& model, v1::Dtype dtype, const EngineOptions& options,
                 EngineProgress& progress)
    : model_(model),
      dtype_(dtype),
      progress_(progress),
      tensors_(new Tensors{at::device(at::Device(options.device)).dtype(ScalarTypeOf(dtype)),
                           ActivationCache(options.cache_bytes)}),
      pristine_(model.anatomy().tensors.size(), false) {
  const c10::InferenceMode inference;
  for (const TensorInfo& tensor : model.anatomy().tensors) {
    tensors_->weights.push_back(AllocateResident(tensor.shape, tensors_->options));
  }
}

Subject::~Subject() { ForgetActivations(); }

void Subject::ForgetActivations() {
  tensors_->cache.Clear();
  progress_.cache_bytes = 0;
}

DamageTally Subject::Apply(const Damage& damage) {
  const c10::InferenceMode inference;
  DamageTally tally;
  for (int index = 0; index < std::ssize(pristine_); ++index) {
    if (pristine_[index] && !damage.Touches(index)) continue;
    const at::Tensor& weight = tensors_->weights[index];
    const at::Tensor staged =
        weight.is_cpu() ? weight : at::empty(weight.sizes(), weight.options().device(at::kCPU));
    tally += damage.Write(index, dtype_, static_cast<std::byte*>(staged.mutable_data_ptr()));
    if (!weight.is_cpu()) weight.copy_(staged);
    pristine_[index] = !damage.Touches(index);
  }
  first_damaged_block_ = damage.FirstDamagedBlock();
  return tally;
}

absl::StatusOr<std::vector<SequenceScore>> Subject::Score(const TokenTree& tree, Greedy greedy) {
  const c10::InferenceMode inference;
  const DecoderConfig& config = model_.config();
  ActivationCache& cache = tensors_->cache;

  // Start from the highest cached block that the damage cannot have reached, and on the way keep
  // the input of the first block that it has. The intact run has no such block, and keeps nothing.
  const int boundary = std::min(first_damaged_block_, config.blocks - 1);
  const ActivationCache::Entry* found = cache.Find(tree.id, boundary);
  const int start = found != nullptr ? found->block : 0;
  const at::Tensor cached = found != nullptr ? found->hidden : at::Tensor();
  const bool damaged = std::ranges::find(pristine_, false) != pristine_.end();
  const auto bytes =
      static_cast<int64_t>(tree.rows * config.width * tensors_->options.dtype().itemsize());
  at::Tensor kept;
  if (damaged && boundary > start && cache.MakeRoom(bytes, boundary, found != nullptr)) {
    kept = AllocateResident({tree.rows, config.width}, tensors_->options);
  }

  std::vector<SequenceScore> scores(tree.sequences);
  std::vector<CarriedPath> paths(config.blocks);
  int64_t first_row = 0;
  for (const TokenBatch& batch : tree.batches) {
    if (progress_.abandon) return absl::CancelledError("the run was abandoned");
    const DecoderPass pass(config, model_.layout(), tensors_->weights, batch);
    at::Tensor hidden = cached.defined() ? cached.narrow(0, first_row, batch.rows()) : pass.Embed();
    for (int block = start; block < config.blocks; ++block) {
      if (block == boundary && kept.defined())
        kept.narrow(0, first_row, batch.rows()).copy_(hidden);
      hidden = pass.RunBlock(block, hidden, paths[block]);
    }
    if (!batch.targets.empty()) {
      ScoreTargets(pass.Finish(hidden), tensors_->weights[model_.layout().head], batch, greedy,
                   absl::MakeSpan(scores));
    }
    first_row += batch.rows();
    progress_.tokens += batch.rows();
  }
  if (kept.defined()) cache.Add({tree.id, boundary, bytes, kept});
  progress_.cache_bytes = cache.used_bytes();
  return scores;
}

}  // namespace erode
