#include "worker/models/generator.h"

#include <algorithm>
#include <numeric>

#include "worker/models/linear.h"
#include "worker/models/slot_attention.h"
#include "worker/models/tensors.h"

namespace erode {

Generator::Generator(TreeWalk walk, const Decoding& decoding, uint32_t first_prompt)
    : walk_(std::move(walk)),
      decoding_(decoding),
      first_prompt_(first_prompt),
      pool_(walk_.decoder(),
            walk_.decoder().footprint().PoolSlots(walk_.tree(), decoding.max_new_tokens)),
      responses_(walk_.tree().sequences) {}

int32_t Generator::Needs(const Lane& lane) const {
  return decoding_.max_new_tokens - static_cast<int32_t>(responses_[lane.prompt].size());
}

int32_t Generator::SpareSlots() const {
  int32_t spare = pool_.free_slots();
  for (const Lane& lane : active_) spare -= Needs(lane);
  return spare;
}

int32_t Generator::Step() {
  while (!waiting_.empty() && active_.size() < kMostStepRows &&
         Needs(waiting_.front()) <= SpareSlots()) {
    active_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  }
  const bool wants_prompts = waiting_.empty() && active_.size() < kMostStepRows && !walk_.done();
  return wants_prompts && walk_.next().rows() <= SpareSlots() ? ReadPrompts() : Decode();
}

int32_t Generator::ReadPrompts() {
  const TokenBatch& batch = walk_.next();
  std::vector<int32_t> own(batch.rows());
  std::ranges::generate(own, [&] { return pool_.Take(); });
  const Roaming own_slots(own);
  const at::Tensor features =
      walk_.Advance([&](int block, const at::Tensor& keys, const at::Tensor& values) {
        pool_.Store(block, own_slots, keys, values);
      });

  // The pool's slot for each of the batch's.
  std::vector<int32_t> all = std::move(carried_);
  all.insert(all.end(), own.begin(), own.end());
  const auto hold = [&](std::vector<int32_t> slots) {
    for (int32_t& slot : slots) slot = all[slot];
    pool_.Hold(slots);
    return slots;
  };
  carried_ = hold(batch.carry);

  std::vector<int32_t> reads;
  std::vector<TokenPlace> places;
  for (const TokenBatch::Target& target : batch.targets) {
    reads.push_back(target.read);
    places.push_back(PlaceOf(target.sequence, 0));
  }
  const Tokens chosen =
      Choose(features.index_select(0, ToIndexes(reads, features.device())), places);
  for (size_t i = 0; i < chosen.size(); ++i) {
    const int32_t row = batch.read_rows[reads[i]];
    std::vector<int32_t> path = AncestorSlots(batch, row);
    path.push_back(batch.carried + row);
    Lane lane{batch.targets[i].sequence, hold(std::move(path))};
    if (Append(lane, chosen[i])) waiting_.push_back(std::move(lane));
  }
  pool_.Release(all);
  return batch.rows();
}

int32_t Generator::Decode() {
  const int32_t guesses = std::max(static_cast<int32_t>(kCheapStepRows / active_.size()) - 1, 0);
  TokenBatch batch;
  std::vector<int32_t> own;
  std::vector<std::span<const int32_t>> paths;
  std::vector<TokenPlace> places;
  std::vector<size_t> ends;
  for (Lane& lane : active_) {
    const Tokens& response = responses_[lane.prompt];
    Tokens fed = lane.drafter.Draft(response, std::min(guesses, Needs(lane) - 1));
    fed.insert(fed.begin(), response.back());
    const size_t known = lane.slots.size();
    std::generate_n(std::back_inserter(lane.slots), fed.size(), [&] { return pool_.Take(); });
    for (size_t i = 0; i < fed.size(); ++i) {
      batch.read_rows.push_back(batch.rows());
      batch.tokens.push_back(fed[i]);
      batch.positions.push_back(static_cast<int32_t>(known + i));
      own.push_back(lane.slots[known + i]);
      paths.emplace_back(lane.slots.data(), known + i + 1);
      places.push_back(PlaceOf(lane.prompt, i));
    }
    ends.push_back(batch.tokens.size());
  }

  const Decoder& decoder = walk_.decoder();
  const DecoderPass pass(decoder, batch);
  const SlotAttention attention(
      std::move(paths), /*in_place=*/decoder.head().is_cpu() && decoder.dtype() == at::kFloat);
  const Roaming own_slots(own);
  at::Tensor hidden = pass.Embed();
  for (int block = 0; block < decoder.config.blocks; ++block) {
    hidden = pass.RunBlock(block, hidden,
                           [&](const at::Tensor& queries, const at::Tensor& keys,
                               const at::Tensor& values, double scale) {
                             pool_.Store(block, own_slots, keys, values);
                             return attention.Attend(queries, pool_.keys(block),
                                                     pool_.values(block), scale);
                           });
  }
  const Tokens chosen = Choose(pass.Finish(hidden), places);

  std::vector<Lane> unfinished;
  for (size_t i = 0; i < active_.size(); ++i) {
    Lane& lane = active_[i];
    // A row counts if every guess up to it was right.
    size_t row = i == 0 ? 0 : ends[i - 1];
    bool goes_on = Append(lane, chosen[row++]);
    while (goes_on && row < ends[i] && batch.tokens[row] == chosen[row - 1]) {
      goes_on = Append(lane, chosen[row++]);
    }
    if (!goes_on) continue;
    pool_.Release(std::span(lane.slots).last(ends[i] - row));
    lane.slots.resize(lane.slots.size() - (ends[i] - row));
    unfinished.push_back(std::move(lane));
  }
  active_ = std::move(unfinished);
  return batch.rows();
}

TokenPlace Generator::PlaceOf(int32_t prompt, size_t ahead) const {
  return {first_prompt_ + prompt, static_cast<uint32_t>(responses_[prompt].size() + ahead)};
}

Tokens Generator::Choose(const at::Tensor& features, const std::vector<TokenPlace>& places) const {
  Tokens chosen;
  while (chosen.size() < places.size()) {
    const size_t rows = std::min<size_t>(kMostStepRows, places.size() - chosen.size());
    const at::Tensor logits =
        Linear(features.narrow(0, chosen.size(), rows), walk_.decoder().head());
    const Tokens some =
        ChooseTokens(logits, std::span(places).subspan(chosen.size(), rows), decoding_);
    chosen.insert(chosen.end(), some.begin(), some.end());
  }
  return chosen;
}

bool Generator::Append(Lane& lane, int32_t token) {
  Tokens& response = responses_[lane.prompt];
  response.push_back(token);
  lane.drafter.Observe(response);
  if (!decoding_.is_finished(response) && Needs(lane) > 0) return true;
  pool_.Release(lane.slots);
  return false;
}

}  // namespace erode
