#pragma once

#include <memory>
#include <vector>

#include <absl/status/statusor.h>

#include "worker/models/decoding.h"
#include "worker/models/model_folder.h"
#include "worker/models/sequence_score.h"
#include "worker/models/token_tree.h"
#include "worker/pipelines/subject.h"

namespace erode {

class ActivationCache;
class TreeWalk;

// A decoder-only language model under study. Blocks below the first damaged one are skipped when
// their output is cached, which changes no bit of any result.
class LanguageSubject : public Subject {
 public:
  LanguageSubject(const ModelFolder& folder, v1::Dtype dtype, const EngineOptions& options,
                  EngineProgress& progress);
  ~LanguageSubject() override;

  // Scores each sequence of the tree.
  absl::StatusOr<std::vector<SequenceScore>> Score(const TokenTree& tree, Greedy greedy);

  // Gives the response to each sequence of the tree, which are prompts numbered from
  // `first_prompt`.
  absl::StatusOr<std::vector<Tokens>> Generate(const TokenTree& tree, const Decoding& decoding,
                                               uint32_t first_prompt = 0);

  // Shows `tap` each block's output for each batch of the tree: [rows, width], or the read rows of
  // the last block. A batch goes on to the next block only while `tap` returns true.
  absl::Status Record(
      const TokenTree& tree,
      absl::FunctionRef<bool(int block, const TokenBatch& batch, const at::Tensor& hidden)> tap);

  void ForgetActivations() override;

  const DecoderConfig& config() const { return folder_.config(); }

 private:
  TreeWalk Walk(const TokenTree& tree, bool with_keys);

  const ModelFolder& folder_;
  std::unique_ptr<ActivationCache> cache_;
};

}  // namespace erode
