#include "client/spec_loader.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "client/spec_writer.h"
#include "common/file_pack.h"
#include "common/files.h"
#include "common/input_files.h"
#include "common/spec/reflection.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxSpecBytes = 1 << 20;
// A folder of more images than this goes up in packs of about so many bytes.
constexpr size_t kMostLooseImages = 16;
constexpr size_t kPackBytes = 4 << 20;

// Follows only the links that come before a "..", which cannot be dropped without doing so.
std::string AbsoluteKeepingLinks(const fs::path& path) {
  fs::path absolute;
  for (const fs::path& part : fs::absolute(path)) {
    if (part == "..") {
      absolute = fs::weakly_canonical(absolute / part);
    } else if (part != "." && !part.empty()) {
      absolute /= part;
    }
  }
  return absolute;
}

std::vector<v1::InputFile> InputsOf(v1::SweepSpec spec) {
  std::vector<v1::InputFile> inputs;
  VisitMessages(spec, [&](Message& message, const std::string& /*path*/) {
    if (const auto* input = google::protobuf::DynamicCastMessage<v1::InputFile>(&message))
      inputs.push_back(*input);
    return absl::OkStatus();
  }).IgnoreError();
  return inputs;
}

bool IsInPlace(const v1::InputFile& input) {
  return input.files().empty() && input.path().starts_with('/');
}

absl::StatusOr<std::string> Expand(std::string text) {
  if (text == "~" || text.starts_with("~/")) text.replace(0, 1, "${HOME}");
  std::string expanded;
  for (std::string_view rest = text; !rest.empty();) {
    if (!absl::ConsumePrefix(&rest, "$")) {
      expanded += rest.front();
      rest.remove_prefix(1);
      continue;
    }
    const bool braced = absl::ConsumePrefix(&rest, "{");
    const std::string name(rest.begin(), std::ranges::find_if_not(rest, [](char c) {
                             return absl::ascii_isalnum(c) || c == '_';
                           }));
    rest.remove_prefix(name.size());
    if (braced && (name.empty() || !absl::ConsumePrefix(&rest, "}"))) {
      return BadInput(Quoted(text), " has a ${ with no name and }");
    }
    const std::optional<std::string> value = name.empty() ? "$" : Environment(name.c_str());
    if (!value.has_value()) return BadInput(Quoted(text), " needs $", name, ", which is not set");
    expanded += *value;
  }
  return expanded;
}

}  // namespace

absl::StatusOr<LoadedSpec> LoadedSpec::Load(const std::string& path,
                                            const std::vector<std::string>& overrides,
                                            PathRules rules) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxSpecBytes);
  if (!text.ok()) return BadInput(text.status().message());
  ERODE_ASSIGN_OR_RETURN(SpecFile file, ReadSpec(*text, path, overrides));
  if (file.spec.name().empty()) file.spec.set_name(Printable(fs::path(path).stem().string()));
  LoadedSpec loaded(std::move(file), fs::path(path).parent_path(), rules);
  ERODE_ASSIGN_OR_RETURN(loaded.resolved_, loaded.Resolve(nullptr));
  return loaded;
}

absl::StatusOr<LoadedSpec> LoadedSpec::Amend(const v1::SweepSpec& stored, const std::string& path,
                                             const std::vector<std::string>& overrides) {
  const std::vector<v1::InputFile> inputs = InputsOf(stored);
  const PathRules rules{.in_place = std::ranges::any_of(inputs, IsInPlace)};
  if (!path.empty()) return Load(path, overrides, rules);

  // Both model.train.seeds and model.0.train.seeds reach a single model.
  const bool numbered = std::ranges::any_of(overrides, [](std::string_view setting) {
    return absl::ConsumePrefix(&setting, "model.") && setting.find_first_of("0123456789") == 0;
  });
  // The stored spec was sound, so any fault is that of --set, and has no line.
  const absl::StatusOr<SpecFile> file =
      ReadSpec(WriteSpec(stored, /*bare_model=*/!numbered), "--set", overrides);
  if (!file.ok())
    return BadInput(absl::StrReplaceAll(file.status().message(), {{"--set:1:", "--set:"}}));
  LoadedSpec loaded({file->spec, SourceMap("--set")}, /*folder=*/"", rules);
  for (const v1::Model& model : stored.model()) loaded.stored_sources_.insert(model.source());
  for (const v1::InputFile& input : inputs) loaded.stored_inputs_[input.path()] = input;
  ERODE_ASSIGN_OR_RETURN(loaded.resolved_, loaded.Resolve(nullptr));
  return loaded;
}

std::vector<std::string> LoadedSpec::UnseenPaths() const {
  std::vector<std::string> paths;
  for (const v1::Model& model : resolved_.model()) paths.push_back(model.source());
  if (rules_.in_place) {
    for (const v1::InputFile& input : InputsOf(resolved_)) paths.push_back(input.path());
  }
  std::erase_if(paths, [](const std::string& path) {
    std::error_code ignored;
    return !path.starts_with('/') || fs::exists(path, ignored);
  });
  return paths;
}

absl::StatusOr<v1::SweepSpec> LoadedSpec::UploadInputs(const Upload& upload) const {
  return Resolve(upload);
}

absl::StatusOr<v1::SweepSpec> LoadedSpec::Resolve(const Upload& upload) const {
  using google::protobuf::DynamicCastMessage;
  v1::SweepSpec spec = file_.spec;
  std::set<const v1::InputFile*> of_images;
  const absl::Status status = VisitMessages(spec, [&](Message& message, const std::string& path) {
    if (const auto* images = DynamicCastMessage<v1::LabelledImages>(&message)) {
      for (const v1::InputFile& input : images->files()) of_images.insert(&input);
    }
    return At(path, Catching(absl::StatusCode::kInvalidArgument, [&] {
                if (auto* model = DynamicCastMessage<v1::Model>(&message))
                  return ResolveModel(*model);
                auto* input = DynamicCastMessage<v1::InputFile>(&message);
                return input != nullptr ? PlaceInput(*input, of_images.contains(input), upload)
                                        : absl::OkStatus();
              }));
  });
  if (!status.ok()) return file_.source.Locate(status);
  return spec;
}

absl::Status LoadedSpec::ResolveModel(v1::Model& model) const {
  if (model.source().empty() || stored_sources_.contains(model.source())) return absl::OkStatus();
  if (model.label().empty()) model.set_label(model.source());
  ERODE_ASSIGN_OR_RETURN(const std::string source, Expand(model.source()));
  const fs::path folder = folder_ / source;
  // An absolute path is for the workers to find: they may see folders that this machine does not.
  const bool relative_folder =
      !source.starts_with('/') && (source.starts_with('.') || fs::exists(folder / "config.json") ||
                                   fs::exists(folder / "model.safetensors"));
  if (relative_folder && !fs::is_directory(folder))
    return BadInput(folder.string(), " is not a folder");
  if (!relative_folder) {
    model.set_source(source);
  } else {
    model.set_source(rules_.keep_links ? AbsoluteKeepingLinks(folder)
                                       : fs::canonical(folder).string());
  }
  return absl::OkStatus();
}

absl::Status LoadedSpec::PlaceInput(v1::InputFile& input, bool images, const Upload& upload) const {
  if (const auto stored = stored_inputs_.find(input.path()); stored != stored_inputs_.end()) {
    input = stored->second;
    return absl::OkStatus();
  }
  if (!rules_.in_place || input.path().starts_with("builtin:"))
    return ResolveInput(input, images, upload);
  ERODE_ASSIGN_OR_RETURN(const std::string expanded, Expand(input.path()));
  const fs::path path = folder_ / expanded;
  // As with a model, an absolute path is for the workers to find.
  if (!expanded.starts_with('/') && !fs::exists(path))
    return BadInput(Quoted(path.string()), " does not exist");
  input.set_path(AbsoluteKeepingLinks(path));
  return absl::OkStatus();
}

absl::Status LoadedSpec::ResolveInput(v1::InputFile& input, bool images,
                                      const Upload& upload) const {
  if (input.path().starts_with("builtin:")) return absl::OkStatus();
  ERODE_ASSIGN_OR_RETURN(const std::string expanded, Expand(input.path()));
  ERODE_ASSIGN_OR_RETURN(const InputListing listing, ListInput(folder_ / expanded));
  input.set_folder(listing.folder);
  if (!upload) return absl::OkStatus();

  const bool packed = images && listing.files.size() > kMostLooseImages;
  std::string pack;
  for (size_t left = listing.files.size(); const auto& [name, file] : listing.files) {
    const absl::StatusOr<std::string> content = ReadFile(file);
    if (!content.ok()) return BadInput(content.status().message());
    if (packed) {
      AddToPack({name, *content}, pack);
      if (--left > 0 && pack.size() < kPackBytes) continue;
    }
    v1::UploadedFile& uploaded = *input.add_files();
    uploaded.set_name(packed ? kPackName : name);
    ERODE_ASSIGN_OR_RETURN(*uploaded.mutable_digest(), upload(packed ? pack : *content));
    pack.clear();
  }
  return absl::OkStatus();
}

}  // namespace erode
