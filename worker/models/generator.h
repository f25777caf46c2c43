#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "worker/models/decoding.h"
#include "worker/models/key_value_pool.h"
#include "worker/models/loop_drafter.h"
#include "worker/models/token_choice.h"
#include "worker/models/tree_walk.h"

namespace erode {

// Continues the prompts of a tree. Responses leave the batch as they finish, and others take their
// places. Where one loops, its next tokens are guessed and checked in one pass. What is batched
// with what depends on the model and the prompts alone.
class Generator {
 public:
  // The walk must be `with_keys`. `decoding` must outlive this.
  Generator(TreeWalk walk, const Decoding& decoding, uint32_t first_prompt);

  bool done() const { return walk_.done() && waiting_.empty() && active_.empty(); }

  // Takes one batch through the decoder, and returns its number of rows.
  int32_t Step();

  std::vector<Tokens> TakeResponses() && { return std::move(responses_); }

 private:
  // An unfinished response. Its latest token has not been through the decoder.
  struct Lane {
    int32_t prompt;
    // Held, for the prompt and the rest of the response.
    std::vector<int32_t> slots;
    LoopDrafter drafter;
  };

  int32_t ReadPrompts();
  int32_t Decode();

  // The slots that the lane may yet take.
  int32_t Needs(const Lane& lane) const;
  // The free slots that no active lane may need.
  int32_t SpareSlots() const;
  // The place of the token that lies `ahead` of the lane's next.
  TokenPlace PlaceOf(int32_t prompt, size_t ahead) const;
  Tokens Choose(const at::Tensor& features, const std::vector<TokenPlace>& places) const;
  // Returns whether the response goes on. If not, the lane's slots are released.
  bool Append(Lane& lane, int32_t token);

  TreeWalk walk_;
  const Decoding& decoding_;
  const uint32_t first_prompt_;
  KeyValuePool pool_;
  // Held, for the path that the walk's next batch carries.
  std::vector<int32_t> carried_;
  std::deque<Lane> waiting_;
  std::vector<Lane> active_;
  std::vector<Tokens> responses_;
};

}  // namespace erode
