#include "common/spec/reader.h"

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "common/spec/check.h"
#include "common/spec/reflection.h"
#include "common/spec/yaml_decoder.h"
#include "common/status.h"
#include "common/text.h"

namespace erode {
namespace {

constexpr int kMaxDepth = 32;

std::string WithoutIndexes(std::string path) {
  for (size_t open = 0; (open = path.find('[')) != std::string::npos;) {
    const size_t close = path.find(']', open);
    if (close == std::string::npos) break;
    path.erase(open, close - open + 1);
  }
  return path;
}

std::string TooDeep() { return absl::StrCat("is nested over ", kMaxDepth, " levels deep"); }

// Notes where a document starts, and whether it holds anything. Stops at one that is too deep.
struct DocumentProbe : YAML::EventHandler {
  using Mark = YAML::Mark;
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;
  using Text = const std::string&;

  // NOLINTBEGIN(readability-named-parameter)
  void OnDocumentStart(const Mark& mark) override { line = mark.line + 1; }
  void OnScalar(const Mark&, Text, Anchor, Text) override { filled = true; }
  void OnSequenceStart(const Mark& mark, Text, Anchor, Style) override { Descend(mark); }
  void OnMapStart(const Mark& mark, Text, Anchor, Style) override { Descend(mark); }
  void OnNull(const Mark&, Anchor) override {}
  void OnAlias(const Mark&, Anchor) override {}
  void OnSequenceEnd() override { --depth; }
  void OnMapEnd() override { --depth; }
  void OnDocumentEnd() override {}
  // NOLINTEND(readability-named-parameter)

  void Descend(const Mark& mark) {
    filled = true;
    if (++depth > kMaxDepth) throw std::length_error(absl::StrCat(mark.line + 1, ": ", TooDeep()));
  }

  int line = 0;
  int depth = 0;
  bool filled = false;
};

absl::StatusOr<YAML::Node> ParseYaml(std::string_view text, const std::string& origin) {
  try {
    // YAML::LoadAll would take a stray comma for endless empty documents.
    std::istringstream stream{std::string(text)};
    YAML::Parser parser(stream);
    if (DocumentProbe first; !parser.HandleNextDocument(first))
      return BadInput(origin, ": is empty");
    if (DocumentProbe rest;
        parser.HandleNextDocument(rest) && (rest.filled || parser.HandleNextDocument(rest))) {
      return BadInput(origin, ":", rest.line, ": has a stray comma or a second YAML document");
    }
    return YAML::Load(std::string(text));
  } catch (const std::length_error& error) {
    return BadInput(origin, ":", error.what());
  } catch (const YAML::Exception& error) {
    return BadInput(origin, ":", error.mark.line + 1, ": not valid YAML: ", Printable(error.msg));
  }
}

absl::Status Override(YAML::Node node, std::string_view setting, SourceMap& source) {
  const std::string origin = absl::StrCat("--set ", Printable(setting));
  const size_t equals = setting.find('=');
  if (equals == std::string_view::npos) return BadInput(origin, ": expected KEY=VALUE");
  if (std::ranges::count(setting.substr(0, equals), '.') >= kMaxDepth) {
    return BadInput("--set: the key ", TooDeep());
  }
  ERODE_ASSIGN_OR_RETURN(const YAML::Node value, ParseYaml(setting.substr(equals + 1), origin));
  std::string path;
  for (const std::string_view key : absl::StrSplit(setting.substr(0, equals), '.')) {
    if (size_t index = 0; node.IsSequence() && absl::SimpleAtoi(key, &index)) {
      if (index > node.size()) return BadInput(origin, ": ", path, " has no entry ", index);
      node.reset(node[index]);
      path = ElementPath(path, static_cast<int>(index));
    } else if (node.IsSequence() || node.IsScalar()) {
      return BadInput(origin, ": ", Quoted(path), " is not a map; entries of a list go by number");
    } else {
      node.reset(node[std::string(key)]);
      absl::StrAppend(&path, path.empty() ? "" : ".", key);
    }
  }
  node = value;
  source.AddOverride(path);
  return absl::OkStatus();
}

}  // namespace

void SourceMap::AddLine(const std::string& path, int line) {
  if (line > 0) lines_.try_emplace(path, line);
}

std::string SourceMap::Origin(std::string path) const {
  std::string origin;
  while (!path.empty()) {
    if (std::ranges::find(overrides_, path) != overrides_.end()) return "--set";
    if (origin.empty() && lines_.contains(path)) origin = absl::StrCat(file_, ":", lines_.at(path));
    const size_t last = path.find_last_of(".[");
    path.resize(last == std::string::npos ? 0 : last);
  }
  return origin.empty() ? file_ : origin;
}

absl::Status SourceMap::Locate(const absl::Status& error) const {
  if (error.code() != absl::StatusCode::kInvalidArgument) return error;
  const std::string_view message = error.message();
  const std::string path(message.substr(0, message.find(": ")));
  return BadInput(Origin(path), ": ", WithoutIndexes(path), message.substr(path.size()));
}

absl::StatusOr<SpecFile> ReadSpec(std::string_view text, const std::string& file,
                                  absl::Span<const std::string> overrides) {
  ERODE_ASSIGN_OR_RETURN(const YAML::Node root, ParseYaml(text, file));
  if (!root.IsMap()) return BadInput(file, ": a spec is a map with model, grid and evaluate");
  SpecFile read{{}, SourceMap(file)};
  for (const std::string& setting : overrides) {
    ERODE_RETURN_IF_ERROR(Override(root, setting, read.source));
  }
  absl::Status status = DecodeYaml(root, read.spec, read.source);
  if (status.ok()) status = CheckSpec(read.spec);
  if (!status.ok()) return read.source.Locate(status);
  return read;
}

}  // namespace erode
