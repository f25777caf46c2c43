#include "worker/erosion/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <functional>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

const std::map<std::string, Part, std::less<>>& Parts() {
  static const std::map<std::string, Part, std::less<>> parts = {
      {"attention", Part::kAttention}, {"mlp", Part::kMlp},   {"embedding", Part::kEmbedding},
      {"norm", Part::kNorm},           {"conv", Part::kConv}, {"dense", Part::kDense}};
  return parts;
}

bool Has(const Anatomy& anatomy, Part part) {
  return std::ranges::find(anatomy.tensors, part, &TensorInfo::part) != anatomy.tensors.end();
}

bool IsConvolutional(const Anatomy& anatomy) { return Has(anatomy, Part::kConv); }

// Blocks `first` to `last` in steps of `step`.
struct BlockRange {
  bool Contains(int block) const {
    return block >= first && block <= last && (block - first) % step == 0;
  }

  int first;
  int last;
  int step = 1;
};

std::optional<int> ParseIndex(std::string_view text) {
  int index = 0;
  if (std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &index))
    return index;
  return std::nullopt;
}

absl::StatusOr<BlockRange> ParseBlocks(std::string_view text, int blocks, std::string_view model) {
  // `all` reaches what lies before the first block and after the last.
  if (text == "all") return BlockRange{-1, blocks};
  if (text == "first_half") return BlockRange{0, (blocks / 2) - 1};
  if (text == "second_half") return BlockRange{blocks / 2, blocks - 1};
  if (text == "even") return BlockRange{0, blocks - 1, 2};
  if (text == "odd") return BlockRange{1, blocks - 1, 2};
  const size_t dash = text.find('-');
  const std::optional<int> first = ParseIndex(text.substr(0, dash));
  const std::optional<int> last =
      dash == std::string_view::npos ? first : ParseIndex(text.substr(dash + 1));
  if (!first || !last) {
    if (Parts().contains(text) || text.starts_with("head:")) {
      return BadInput("names no blocks; did you mean ", Quoted(absl::StrCat("all/", text)), "?");
    }
    if (text.find(',') != std::string_view::npos) {
      return BadInput("holds a comma; a union is an inner list, as in [[0-6, 8]]");
    }
    return BadInput("names no blocks",
                    Suggest(text, {"all", "first_half", "second_half", "even", "odd", "each",
                                   "a number", "a range such as 0-3"}));
  }
  if (*first > *last) return BadInput("runs backwards");
  if (*last >= blocks) return BadInput("is out of range: ", model, " has blocks 0-", blocks - 1);
  return BlockRange{*first, *last};
}

// One selector: which tensors it takes, and which head of them.
struct Selector {
  std::function<bool(const TensorInfo&)> matches;
  std::optional<int> head;
};

absl::StatusOr<Selector> Parse(std::string_view text, const Anatomy& anatomy,
                               std::string_view model) {
  if (absl::ConsumePrefix(&text, "glob:")) {
    return Selector{[pattern = std::string(text)](const TensorInfo& tensor) {
      return tensor.part != Part::kBuffer && fnmatch(pattern.c_str(), tensor.name.c_str(), 0) == 0;
    }};
  }
  if (text == "conv" || text == "dense") return Parse(absl::StrCat("all/", text), anatomy, model);
  const size_t slash = text.find('/');
  ERODE_ASSIGN_OR_RETURN(const BlockRange range,
                         ParseBlocks(text.substr(0, slash), anatomy.blocks, model));
  const auto in_range = [range](auto wanted) {
    return [=](const TensorInfo& tensor) { return range.Contains(tensor.block) && wanted(tensor); };
  };
  if (slash == std::string_view::npos) {
    return Selector{in_range([](const TensorInfo& tensor) {
      return tensor.part != Part::kEmbedding && tensor.part != Part::kNorm &&
             tensor.part != Part::kBuffer;
    })};
  }
  std::string_view name = text.substr(slash + 1);
  if (IsConvolutional(anatomy)) {
    std::vector<std::string> parts;
    for (const auto& [each, part] : Parts()) {
      if (Has(anatomy, part)) parts.push_back(each);
    }
    if (std::ranges::find(parts, name) == parts.end()) {
      return BadInput("names a part that ", model, " lacks", Suggest(name, parts));
    }
  }
  if (absl::ConsumePrefix(&name, "head:")) {
    const std::optional<int> head = ParseIndex(name);
    if (!head || *head >= anatomy.heads) {
      return BadInput("is out of range: ", model, " has heads 0-", anatomy.heads - 1);
    }
    return Selector{in_range([](const TensorInfo& tensor) { return tensor.heads.has_value(); }),
                    head};
  }
  if ((name == "conv" || name == "dense") && !IsConvolutional(anatomy)) {
    return BadInput("is for convolutional networks; ", model, " has attention and mlp");
  }
  const auto part = Parts().find(name);
  if (part == Parts().end()) {
    return BadInput("has an unknown part",
                    Suggest(name, {"attention", "mlp", "embedding", "norm", "head:K"}));
  }
  if (part->second == Part::kEmbedding && range.first >= 0) {
    return BadInput("selects nothing: embeddings lie in no block, so write all/embedding");
  }
  return Selector{in_range(
      [wanted = part->second](const TensorInfo& tensor) { return tensor.part == wanted; })};
}

// For each number below `count`, a copy of each subset in which `substitute` has put that number.
// A subset that it leaves alone is kept once.
template <typename Substitute>
std::vector<v1::LayerSubset> Expand(const std::vector<v1::LayerSubset>& subsets, int count,
                                    Substitute substitute) {
  std::vector<v1::LayerSubset> expanded;
  for (const v1::LayerSubset& subset : subsets) {
    bool changed = true;
    for (int number = 0; number < count && changed; ++number) {
      changed = false;
      for (std::string& selector : *expanded.emplace_back(subset).mutable_selectors()) {
        if (!selector.starts_with("glob:")) changed |= substitute(selector, number);
      }
    }
  }
  return expanded;
}

}  // namespace

std::vector<v1::LayerSubset> ExpandEach(const v1::LayerSubset& subset, const Anatomy& anatomy) {
  constexpr std::string_view kEach = "each";
  auto by_block = Expand({subset}, anatomy.blocks, [&](std::string& selector, int block) {
    if (selector != kEach && !selector.starts_with("each/")) return false;
    selector.replace(0, kEach.size(), absl::StrCat(block));
    return true;
  });
  // A block of a CNN is of one kind, so each/conv passes over the dense ones.
  if (subset.selectors_size() == 1 &&
      (subset.selectors(0) == "each/conv" || subset.selectors(0) == "each/dense") &&
      IsConvolutional(anatomy)) {
    std::erase_if(by_block,
                  [&](const v1::LayerSubset& block) { return !Select(block, anatomy, "").ok(); });
  }
  if (anatomy.heads == 0) return by_block;
  return Expand(by_block, anatomy.heads, [&](std::string& selector, int head) {
    if (!selector.ends_with("/head:each")) return false;
    selector.replace(selector.size() - kEach.size(), kEach.size(), absl::StrCat(head));
    return true;
  });
}

absl::StatusOr<Selection> Select(const v1::LayerSubset& subset, const Anatomy& anatomy,
                                 std::string_view model) {
  Selection selection;
  for (const std::string& text : subset.selectors()) {
    const absl::StatusOr<Selector> selector = Parse(text, anatomy, model);
    if (!selector.ok()) return BadInput(Quoted(text), " ", selector.status().message());
    if (std::ranges::none_of(anatomy.tensors, selector->matches)) {
      return BadInput(Quoted(text), " selects nothing in ", model,
                      ", whose tensors have names like ",
                      anatomy.tensors[anatomy.tensors.size() / 2].name);
    }
    for (int index = 0; index < std::ssize(anatomy.tensors); ++index) {
      if (!selector->matches(anatomy.tensors[index])) continue;
      const auto [entry, is_new] = selection.try_emplace(index);
      HeadSet& heads = entry->second;
      if (!selector->head.has_value()) {
        heads.clear();
      } else if (is_new || !heads.empty()) {
        heads.insert(*selector->head);
      }
    }
  }
  return selection;
}

std::string SubsetLabel(const v1::LayerSubset& subset) {
  return absl::StrJoin(subset.selectors(), ",");
}

std::vector<std::string> Describe(const Selection& selection, const Anatomy& anatomy) {
  std::vector<std::string> lines;
  for (const auto& [index, heads] : selection) {
    std::string& line = lines.emplace_back(anatomy.tensors[index].name);
    if (!heads.empty()) absl::StrAppend(&line, " (head ", absl::StrJoin(heads, ", "), ")");
  }
  return lines;
}

}  // namespace erode
