#include "worker/pipelines/image_dataset.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <tuple>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>

#include "common/spec/model_check.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/pipelines/image_corpus.h"

namespace erode {
namespace {

using Image = ImageCorpus::Image;
// In the order of their hashes, so copies are side by side.
using Images = std::vector<const Image*>;
using Counts = std::vector<int64_t>;
// For each class of a corpus, the model's output.
using Outputs = std::vector<int32_t>;

absl::StatusOr<ImageCorpus> ReadCorpus(const v1::LabelledImages& spec, int size,
                                       InputReader& reader) {
  std::vector<ImageInput> inputs;
  for (const v1::InputFile& file : spec.files()) {
    ERODE_ASSIGN_OR_RETURN(std::vector<InputText> files, reader.ReadBytes(file));
    inputs.push_back({file.path(), file.folder(), std::move(files)});
  }
  const bool pictures = HoldsPictures(inputs);
  if (pictures && spec.labels() != v1::LabelledImages::LABELS_UNSPECIFIED) {
    return BadInput("`labels` is for CIFAR-100; the classes of pictures are their folders");
  }
  ERODE_ASSIGN_OR_RETURN(ImageCorpus corpus, pictures
                                                 ? ReadImageFolders(inputs, size, reader)
                                                 : ReadCifar(std::move(inputs), spec.labels()));
  std::array<int32_t, 2> numbers{};
  for (Image& image : corpus.images) image.number = ++numbers[image.test ? 1 : 0];
  std::ranges::sort(corpus.images, {}, [](const Image& image) {
    return std::tie(image.hash, image.label, image.number);
  });
  return corpus;
}

Counts CountClasses(const ImageCorpus& corpus, const Images& images) {
  Counts counts(corpus.classes.size());
  for (const Image* image : images) ++counts[image->label];
  return counts;
}

// round(share * count) for each class, and at least one unless the share is 0.
Counts Quotas(Counts counts, double share) {
  for (int64_t& count : counts) {
    count = std::max(std::lround(share * static_cast<double>(count)), share > 0 ? 1L : 0L);
  }
  return counts;
}

// The sample of the test images, or of the others.
Images Sample(const ImageCorpus& corpus, const v1::LabelledImages& spec, bool test) {
  Images images;
  for (const Image& image : corpus.images) {
    if (image.test == test) images.push_back(&image);
  }
  Counts quotas = Quotas(CountClasses(corpus, images), spec.has_sample() ? spec.sample() : 1);
  std::erase_if(images, [&](const Image* image) { return quotas[image->label]-- <= 0; });
  return images;
}

// Takes each class's quota out of `rest`, with their copies, but never the last of a class.
Images SetAside(const ImageCorpus& corpus, Counts quotas, Images& rest) {
  Counts left = CountClasses(corpus, rest);
  Images taken;
  Images kept;
  for (auto first = rest.begin(); first != rest.end();) {
    const std::span copies(first, std::find_if(first, rest.end(), [&](const Image* image) {
                             return image->hash != (*first)->hash;
                           }));
    first += std::ssize(copies);
    for (const Image* image : copies) --left[image->label];
    const bool take =
        quotas[copies[0]->label] > 0 &&
        std::ranges::all_of(copies, [&](const Image* image) { return left[image->label] > 0; });
    for (const Image* image : copies) {
      (take ? taken : kept).push_back(image);
      if (take) --quotas[image->label];
      if (!take) ++left[image->label];
    }
  }
  rest = std::move(kept);
  return taken;
}

struct Split {
  Images training;
  Images probe;
  Images pool;
  Images test;
};

absl::Status RequireEveryClass(const ImageCorpus& corpus, const Images& images,
                               std::string_view complaint) {
  const Counts counts = CountClasses(corpus, images);
  const auto none = std::ranges::find(counts, 0);
  if (none == counts.end()) return absl::OkStatus();
  return BadInput("the class ", Quoted(corpus.classes[none - counts.begin()]), complaint);
}

absl::StatusOr<Split> Deal(const ImageCorpus& corpus, const v1::Training& training) {
  const bool trains = TotalEpochs(training) > 0;
  Split split{.training = Sample(corpus, training.images(), /*test=*/false),
              .test = Sample(corpus, training.images(), /*test=*/true)};
  Images& rest = split.training;
  if (trains && rest.empty()) std::swap(rest, split.test);
  absl::flat_hash_set<std::string_view> tested;
  for (const Image* image : split.test) tested.insert(image->hash);
  std::erase_if(rest, [&](const Image* image) { return tested.contains(image->hash); });
  if (trains) {
    ERODE_RETURN_IF_ERROR(
        RequireEveryClass(corpus, rest, " has no image to train on that is not a test image"));
  }
  if (training.has_holdout() && split.test.empty()) {
    split.test = SetAside(corpus, Quotas(CountClasses(corpus, rest), training.holdout()), rest);
    ERODE_RETURN_IF_ERROR(RequireEveryClass(
        corpus, split.test, " has too few different images to both train on and hold out"));
  }
  const Counts counts = CountClasses(corpus, rest);
  split.pool = SetAside(corpus, Quotas(counts, training.pool()), rest);
  split.probe = SetAside(corpus, Quotas(counts, training.probe()), rest);
  if (split.test.empty()) std::swap(rest, split.test);
  if (!trains) rest.clear();
  return split;
}

v1::EncodedImages Encode(const ImageCorpus& corpus, const Images& images, const Outputs& outputs,
                         bool with_files) {
  v1::EncodedImages encoded;
  encoded.set_size(corpus.size);
  encoded.mutable_pixels()->reserve(images.size() * corpus.size * corpus.size * 3);
  for (const Image* image : images) {
    encoded.mutable_pixels()->append(image->pixels);
    encoded.add_labels(outputs[image->label]);
    encoded.add_numbers(image->number);
    if (with_files && !image->file.empty()) encoded.add_files(image->file);
  }
  return encoded;
}

Outputs InOrder(const ImageCorpus& corpus) {
  Outputs outputs(corpus.classes.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  return outputs;
}

std::optional<int32_t> AsNumber(std::string_view name) {
  int32_t number = 0;
  return absl::SimpleAtoi(name, &number) ? std::optional(number) : std::nullopt;
}

// Finds each class among the names of a model's outputs, or else takes them all for numbers.
absl::StatusOr<Outputs> MatchClasses(const std::vector<std::string>& classes,
                                     const std::vector<std::string>& names) {
  constexpr int32_t kAmbiguous = -1;
  absl::flat_hash_map<std::string_view, int32_t> places;
  bool numbers_are_places = true;
  for (int32_t place = 0; place < std::ssize(names); ++place) {
    if (!places.emplace(names[place], place).second) places[names[place]] = kAmbiguous;
    numbers_are_places &= AsNumber(names[place]).value_or(place) == place;
  }
  Outputs named;
  Outputs numbered;
  for (const std::string& name : classes) {
    named.push_back(places.contains(name) ? places[name] : kAmbiguous);
    const int32_t number = AsNumber(name).value_or(-1);
    if (number >= 0 && number < std::ssize(names)) numbered.push_back(number);
  }
  const auto unknown = std::ranges::find(named, kAmbiguous);
  if (unknown == named.end()) return named;
  const absl::flat_hash_set<int32_t> distinct(numbered.begin(), numbered.end());
  if (numbers_are_places && distinct.size() == classes.size()) return numbered;
  const std::string& name = classes[unknown - named.begin()];
  return BadInput("the class ", Quoted(name),
                  places.contains(name) ? " names more than" : " is not", " one of the model's ",
                  names.size(), ", which run from ", Quoted(names.front()), " to ",
                  Quoted(names.back()));
}

// Names the model's outputs in `vocabulary`.
absl::StatusOr<Outputs> AssignOutputs(const ImageCorpus& corpus, const KeptHead* head,
                                      v1::Vocabulary& vocabulary) {
  Outputs outputs = InOrder(corpus);
  std::vector<std::string> names = head != nullptr ? head->names : corpus.classes;
  if (head != nullptr) {
    while (std::ssize(names) < head->outputs) names.push_back(absl::StrCat(names.size()));
    const absl::StatusOr<Outputs> matched = MatchClasses(corpus.classes, names);
    if (!matched.ok() && (!head->names.empty() || names.size() != outputs.size())) {
      return BadInput(matched.status().message(), "; `epochs: 0` keeps the model's own classes, ",
                      "so name each folder for its output's number, or train for an epoch or more");
    }
    outputs = matched.value_or(outputs);
  }
  for (size_t label = 0; label < outputs.size(); ++label) {
    names[outputs[label]] = corpus.classes[label];
  }
  if (names.size() < 2) {
    return BadInput("has only the class ", Quoted(names.front()),
                    "; give a folder with a subfolder for each of two or more classes");
  }
  vocabulary.mutable_classes()->Assign(names.begin(), names.end());
  return outputs;
}

}  // namespace

absl::StatusOr<v1::Dataset> ReadImageDataset(const v1::Training& training, int size,
                                             const KeptHead* head, InputReader& inputs) {
  ERODE_ASSIGN_OR_RETURN(const ImageCorpus corpus, ReadCorpus(training.images(), size, inputs));
  v1::Dataset dataset;
  ERODE_ASSIGN_OR_RETURN(const Outputs outputs,
                         AssignOutputs(corpus, head, *dataset.mutable_vocabulary()));
  ERODE_ASSIGN_OR_RETURN(const Split split, Deal(corpus, training));
  v1::ImageSets& sets = *dataset.mutable_images();
  *sets.mutable_training() = Encode(corpus, split.training, outputs, /*with_files=*/false);
  *sets.mutable_probe() = Encode(corpus, split.probe, outputs, /*with_files=*/false);
  *sets.mutable_pool() = Encode(corpus, split.pool, outputs, /*with_files=*/false);
  *sets.mutable_test() = Encode(corpus, split.test, outputs, /*with_files=*/true);
  return dataset;
}

absl::StatusOr<NamedImages> ReadNamedImages(const v1::LabelledImages& images,
                                            const v1::ImageNetwork& network, InputReader& inputs) {
  if (images.has_size() && std::cmp_not_equal(images.size(), network.size())) {
    return BadInput("`size` is ", images.size(), ", and the model takes ", network.size(),
                    "; set it in `train.images`");
  }
  ERODE_ASSIGN_OR_RETURN(const ImageCorpus corpus, ReadCorpus(images, network.size(), inputs));
  const bool has_test = std::ranges::any_of(corpus.images, &Image::test);
  return NamedImages{corpus.classes, Encode(corpus, Sample(corpus, images, has_test),
                                            InOrder(corpus), /*with_files=*/true)};
}

absl::StatusOr<v1::EncodedImages> ReadEncodedImages(const v1::LabelledImages& images,
                                                    const v1::Vocabulary& vocabulary,
                                                    const v1::ImageNetwork& network,
                                                    InputReader& inputs) {
  ERODE_ASSIGN_OR_RETURN(NamedImages named, ReadNamedImages(images, network, inputs));
  ERODE_ASSIGN_OR_RETURN(
      const Outputs outputs,
      MatchClasses(named.classes, {vocabulary.classes().begin(), vocabulary.classes().end()}));
  for (int32_t& label : *named.images.mutable_labels()) label = outputs[label];
  return std::move(named.images);
}

v1::EncodedImages TakeImages(const v1::EncodedImages& images, std::span<const int32_t> indexes) {
  const size_t bytes = size_t{3} * images.size() * images.size();
  v1::EncodedImages taken;
  taken.set_size(images.size());
  taken.mutable_pixels()->reserve(indexes.size() * bytes);
  for (const int32_t index : indexes) {
    taken.mutable_pixels()->append(images.pixels(), index * bytes, bytes);
    taken.add_labels(images.labels(index));
    if (!images.numbers().empty()) taken.add_numbers(images.numbers(index));
    if (!images.files().empty()) taken.add_files(images.files(index));
  }
  return taken;
}

}  // namespace erode
