#include "worker/pipelines/language_subject.h"

#include <c10/core/InferenceMode.h>

#include "worker/models/generator.h"
#include "worker/models/head.h"
#include "worker/models/tree_walk.h"

namespace erode {

LanguageSubject::LanguageSubject(const ModelFolder& folder, v1::Dtype dtype,
                                 const EngineOptions& options, EngineProgress& progress)
    : Subject(folder, dtype, options, progress),
      folder_(folder),
      cache_(std::make_unique<ActivationCache>(options.cache_bytes)) {}

LanguageSubject::~LanguageSubject() { progress().cache_bytes = 0; }

void LanguageSubject::ForgetActivations() {
  cache_->Clear();
  progress().cache_bytes = 0;
}

TreeWalk LanguageSubject::Walk(const TokenTree& tree, bool with_keys) {
  // No later run would read what the intact one kept, nor what was kept for a tree of one input.
  const bool damaged = std::ranges::find(pristine(), false) != pristine().end();
  return {{config(), folder_.layout(), weights()},
          tree,
          *cache_,
          {.first_damaged_block = FirstDamagedBlock(),
           .fill_cache = damaged && !redraws(),
           .with_keys = with_keys}};
}

absl::StatusOr<std::vector<SequenceScore>> LanguageSubject::Score(const TokenTree& tree,
                                                                  Greedy greedy) {
  const c10::InferenceMode inference;
  std::vector<SequenceScore> scores(tree.sequences);
  for (TreeWalk walk = Walk(tree, /*with_keys=*/false); !walk.done();) {
    if (progress().abandon) return absl::CancelledError("the run was abandoned");
    const TokenBatch& batch = walk.next();
    const at::Tensor features = walk.Advance();
    if (!batch.targets.empty()) {
      ScoreTargets(features, walk.decoder().head(), batch, greedy, absl::MakeSpan(scores));
    }
    progress().tokens += batch.rows();
  }
  progress().cache_bytes = cache_->used_bytes();
  return scores;
}

absl::StatusOr<std::vector<Tokens>> LanguageSubject::Generate(const TokenTree& tree,
                                                              const Decoding& decoding,
                                                              uint32_t first_prompt) {
  const c10::InferenceMode inference;
  Generator generator(Walk(tree, /*with_keys=*/true), decoding, first_prompt);
  while (!generator.done()) {
    if (progress().abandon) return absl::CancelledError("the run was abandoned");
    progress().tokens += generator.Step();
  }
  progress().cache_bytes = cache_->used_bytes();
  return std::move(generator).TakeResponses();
}

absl::Status LanguageSubject::Record(
    const TokenTree& tree,
    absl::FunctionRef<bool(int block, const TokenBatch& batch, const at::Tensor& hidden)> tap) {
  const c10::InferenceMode inference;
  for (TreeWalk walk({config(), folder_.layout(), weights()}, tree, *cache_, {.tap = tap});
       !walk.done();) {
    if (progress().abandon) return absl::CancelledError("the run was abandoned");
    progress().tokens += walk.next().rows();
    walk.Advance();
  }
  return absl::OkStatus();
}

}  // namespace erode
