#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "worker/erosion/damage.h"
#include "worker/models/model_folder.h"
#include "worker/models/sequence_score.h"
#include "worker/models/token_tree.h"

namespace erode {

struct EngineOptions {
  // "cpu" or "cuda:N".
  std::string device = "cpu";
  // For the intact model's activations.
  int64_t cache_bytes = int64_t{512} << 20;
};

// Shared between the engine's thread and those that watch it.
struct EngineProgress {
  // Set to make the engine give up its run, with kCancelled, at the next batch.
  std::atomic<bool> abandon = false;
  std::atomic<int64_t> tokens = 0;
  std::atomic<int64_t> cache_bytes = 0;
};

// Checks the device, and makes this process's arithmetic exact and repeatable. Call it first, on
// the engine's thread. With `threads` 0, LibTorch chooses.
absl::Status SetUpEngine(const EngineOptions& options, int threads);

// The model under study: one working copy of the weights, resident on a device, that takes one
// damage after another. Not thread-safe. LibTorch's exceptions pass through, after which the
// subject must be discarded.
class Subject {
 public:
  // `model` and `progress` must outlive it. It has no weights until Apply is called.
  Subject(const ModelFolder& model, v1::Dtype dtype, const EngineOptions& options,
          EngineProgress& progress);
  ~Subject();

  // Rewrites, from the pristine copy, each tensor that this damage or the one before it touches.
  DamageTally Apply(const Damage& damage);

  // Scores each sequence of the tree. Blocks below the first damaged one are skipped when their
  // output is cached, which changes no bit of the result.
  absl::StatusOr<std::vector<SequenceScore>> Score(const TokenTree& tree, Greedy greedy);

  // Frees the cache, for when its trees will not be scored again.
  void ForgetActivations();

  const ModelFolder& model() const { return model_; }
  v1::Dtype dtype() const { return dtype_; }

 private:
  // All that is LibTorch's, so that pipelines compile without it.
  struct Tensors;

  const ModelFolder& model_;
  const v1::Dtype dtype_;
  EngineProgress& progress_;
  std::unique_ptr<Tensors> tensors_;
  // For each tensor.
  std::vector<bool> pristine_;
  int first_damaged_block_ = 0;
};

}  // namespace erode
