#include "worker/chat/jinja.h"

#include <set>

#include "common/status.h"
#include "worker/chat/jinja_expression.h"

namespace erode::jinja {
namespace {

using Tags = std::span<const Tag>;
using Tokens = std::span<const Token>;

constexpr int kMaxDepth = 32;
constexpr int kMaxSteps = 10'000;

std::string_view Keyword(const Tag& tag) {
  return tag.kind == Tag::Kind::kStatement ? std::string_view(tag.tokens[0].text) : "";
}

Tokens AfterKeyword(const Tag& tag) { return Tokens(tag.tokens).subspan(1); }

bool IsAt(Tokens tokens, size_t index, std::string_view text) {
  return index < tokens.size() && tokens[index].text == text;
}

// Takes the tags up to the elif, else or end that closes the present block.
Tags TakeBody(Tags& rest) {
  int depth = 0;
  for (size_t size = 0; size < rest.size(); ++size) {
    const std::string_view word = Keyword(rest[size]);
    const bool ends = word == "endif" || word == "endfor";
    if (depth == 0 && (ends || word == "elif" || word == "else")) {
      return std::exchange(rest, rest.subspan(size)).first(size);
    }
    depth += int{word == "if" || word == "for"} - int{ends};
  }
  Refuse("a block with no end");
}

const Tag& TakeTag(Tags& rest) { return std::exchange(rest, rest.subspan(1))[0]; }

class Renderer {
 public:
  void Run(Tags rest, Value& variables) {
    if (++depth_ > kMaxDepth) Refuse("deeply nested blocks");
    while (!rest.empty()) {
      if (++steps_ > kMaxSteps) Refuse("very long loops");
      const Tag& tag = TakeTag(rest);
      const std::string_view word = Keyword(tag);
      if (tag.kind == Tag::Kind::kText) {
        text_ += tag.text;
      } else if (tag.kind == Tag::Kind::kOutput) {
        text_ += ToText(Evaluate(tag.tokens, variables));
      } else if (word == "if") {
        If(tag, rest, variables);
      } else if (word == "for") {
        For(AfterKeyword(tag), rest, variables);
      } else if (word == "set") {
        Set(AfterKeyword(tag), variables);
      } else if (word != "generation" && word != "endgeneration") {
        Refuse(absl::StrCat("the statement ", word));
      }
    }
    --depth_;
  }

  const std::string& text() const { return text_; }

 private:
  void If(const Tag& opening, Tags& rest, Value& variables) {
    bool done = false;
    for (const Tag* tag = &opening; Keyword(*tag) != "endif"; tag = &TakeTag(rest)) {
      if (Keyword(*tag) == "endfor") Refuse("an if with no endif");
      const Tags body = TakeBody(rest);
      if (done) continue;
      done = Keyword(*tag) == "else" || IsTrue(Evaluate(AfterKeyword(*tag), variables));
      if (done) Run(body, variables);
    }
  }

  void For(Tokens header, Tags& rest, Value& variables) {
    const Tags body = TakeBody(rest);
    if (!IsAt(header, 1, "in") || Keyword(TakeTag(rest)) != "endfor") Refuse("an unusual loop");
    const Value list = Evaluate(header.subspan(2), variables);
    if (!list.is_array()) Refuse(absl::StrCat("a loop over ", list.type_name()));
    const int64_t length = std::ssize(list);
    for (int64_t index = 0; index < length; ++index) {
      // What a turn of the loop sets is forgotten after it, except in namespaces.
      Value inner = variables;
      inner[header[0].text] = list[index];
      Value& loop = inner["loop"] = {{"index", index + 1},
                                     {"index0", index},
                                     {"revindex", length - index},
                                     {"revindex0", length - index - 1},
                                     {"first", index == 0},
                                     {"last", index == length - 1},
                                     {"length", length}};
      if (index > 0) loop["previtem"] = list[index - 1];
      if (index + 1 < length) loop["nextitem"] = list[index + 1];
      Run(body, inner);
      for (const std::string& name : namespaces_) {
        if (variables.contains(name)) variables[name] = inner[name];
      }
    }
  }

  void Set(Tokens tokens, Value& variables) {
    if (IsAt(tokens, 1, "=")) {
      variables[tokens[0].text] = Evaluate(tokens.subspan(2), variables);
      if (IsAt(tokens, 2, "namespace")) namespaces_.insert(tokens[0].text);
    } else if (IsAt(tokens, 1, ".") && IsAt(tokens, 3, "=") &&
               namespaces_.contains(tokens[0].text)) {
      variables.at(tokens[0].text)[tokens[2].text] = Evaluate(tokens.subspan(4), variables);
    } else {
      Refuse("an unusual assignment");
    }
  }

  std::string text_;
  std::set<std::string> namespaces_;
  int depth_ = 0;
  int steps_ = 0;
};

}  // namespace

absl::StatusOr<std::string> Render(std::span<const Tag> tags, const nlohmann::json& variables) {
  return Catching(absl::StatusCode::kInvalidArgument, [&]() -> absl::StatusOr<std::string> {
    Value scope = variables;
    // Templates ask whether these functions are defined.
    scope["strftime_now"] = scope["raise_exception"] = true;
    Renderer renderer;
    renderer.Run(tags, scope);
    return renderer.text();
  });
}

}  // namespace erode::jinja
