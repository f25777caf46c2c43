#include "worker/chat/jinja_expression.h"

#include <algorithm>
#include <functional>
#include <initializer_list>

#include <absl/strings/numbers.h>

namespace erode::jinja {
namespace {

// Evaluation is put off, since `and`, `or` and `if` pass over some of their operands.
using Lazy = std::function<Value()>;

Lazy Constant(Value value) {
  return [value = std::move(value)] { return value; };
}

Lazy Negation(Lazy operand) {
  return [operand = std::move(operand)]() -> Value { return !IsTrue(operand()); };
}

Lazy Operation(Lazy left, std::string_view symbol, Lazy right) {
  return [left = std::move(left), symbol, right = std::move(right)] {
    return Operate(left(), symbol, right());
  };
}

std::vector<Value> Force(const std::vector<Lazy>& list) {
  std::vector<Value> values;
  values.reserve(list.size());
  for (const Lazy& each : list) values.push_back(each());
  return values;
}

// One method for each level of Jinja's grammar, from the loosest binding to the tightest.
class Parser {
 public:
  Parser(std::span<const Token> tokens, const Value& variables)
      : rest_(tokens), variables_(variables) {}

  Lazy Whole() {
    Lazy whole = Conditional();
    if (!rest_.empty()) Unexpected();
    return whole;
  }

 private:
  Lazy Conditional() {
    Lazy then = Or();
    if (!Take("if")) return then;
    const Lazy condition = Or();
    const Lazy otherwise = Take("else") ? Conditional() : Constant(Undefined());
    return [=] { return IsTrue(condition()) ? then() : otherwise(); };
  }

  Lazy Or() { return Logic("or", &Parser::And); }
  Lazy And() { return Logic("and", &Parser::Not); }
  Lazy Not() { return Take("not") ? Negation(Not()) : Comparison(); }

  Lazy Comparison() {
    Lazy left = Sum();
    if (Take("not")) {
      Expect("in");
      return Negation(Operation(left, "in", Sum()));
    }
    const std::string_view symbol = TakeAny({"==", "!=", "<", "<=", ">", ">=", "in"});
    return symbol.empty() ? left : Operation(left, symbol, Sum());
  }

  Lazy Sum() { return Chain({"+", "-"}, &Parser::Concatenation); }
  Lazy Concatenation() { return Chain({"~"}, &Parser::Product); }
  Lazy Product() { return Chain({"*", "%"}, &Parser::Filtered); }

  Lazy Filtered() {
    Lazy value = Take("-") ? Operation(Constant(0), "-", Postfix()) : Postfix();
    while (true) {
      if (Take("|")) {
        const std::string_view name = Name();
        const std::vector<Lazy> arguments = Take("(") ? List(")") : std::vector<Lazy>();
        value = [=] { return Filter(value(), name, Force(arguments)); };
      } else if (Take("is")) {
        const bool negated = Take("not");
        value = [=, name = Name()]() -> Value { return Test(value(), name) != negated; };
      } else {
        return value;
      }
    }
  }

  Lazy Postfix() {
    Lazy value = Primary();
    while (true) {
      if (Take("[")) {
        value = Subscript(value);
      } else if (!Take(".")) {
        return value;
      } else if (const std::string_view name = Name(); Take("(")) {
        value = [=, arguments = List(")")] { return Method(value(), name, Force(arguments)); };
      } else {
        value = [=] { return Element(value(), name); };
      }
    }
  }

  Lazy Subscript(const Lazy& value) {
    const auto bound = [&] { return Next(":") || Next("]") ? Constant(nullptr) : Conditional(); };
    const Lazy begin = bound();
    if (Take("]")) return [=] { return Element(value(), begin()); };
    Expect(":");
    const Lazy end = bound();
    const Lazy step = Take(":") ? bound() : Constant(nullptr);
    Expect("]");
    return [=] { return Slice(value(), begin(), end(), step()); };
  }

  Lazy Primary() {
    if (Take("(")) {
      Lazy inner = Conditional();
      Expect(")");
      return inner;
    }
    if (Take("[")) return [list = List("]")]() -> Value { return Force(list); };
    if (Next(Token::Kind::kString)) {
      std::string text;
      while (Next(Token::Kind::kString)) text += Advance();
      return Constant(text);
    }
    if (int number = 0; Next(Token::Kind::kInteger) && absl::SimpleAtoi(rest_[0].text, &number)) {
      Advance();
      return Constant(number);
    }
    if (Take("true") || Take("True")) return Constant(true);
    if (Take("false") || Take("False")) return Constant(false);
    if (Take("none") || Take("None")) return Constant(nullptr);
    const std::string_view name = Name();
    if (!Take("(")) return Constant(Element(variables_, name));
    if (name == "namespace") return Namespace();
    return [name, arguments = List(")")] { return Function(name, Force(arguments)); };
  }

  Lazy Namespace() {
    Value members = Value::object();
    while (!Take(")")) {
      const std::string_view name = Name();
      Expect("=");
      members[name] = Conditional()();
      if (!Next(")")) Expect(",");
    }
    return Constant(members);
  }

  std::vector<Lazy> List(std::string_view closing) {
    std::vector<Lazy> list;
    while (!Take(closing)) {
      list.push_back(Conditional());
      if (!Next(closing)) Expect(",");
    }
    return list;
  }

  Lazy Logic(std::string_view word, Lazy (Parser::*operand)()) {
    Lazy left = (this->*operand)();
    while (Take(word)) {
      left = [=, right = (this->*operand)()] {
        const Value first = left();
        return IsTrue(first) == (word == "or") ? first : right();
      };
    }
    return left;
  }

  Lazy Chain(std::initializer_list<std::string_view> symbols, Lazy (Parser::*operand)()) {
    Lazy left = (this->*operand)();
    for (auto symbol = TakeAny(symbols); !symbol.empty(); symbol = TakeAny(symbols)) {
      left = Operation(std::move(left), symbol, (this->*operand)());
    }
    return left;
  }

  bool Next(Token::Kind kind) const { return !rest_.empty() && rest_[0].kind == kind; }

  bool Next(std::string_view text) const {
    return (Next(Token::Kind::kName) || Next(Token::Kind::kSymbol)) && rest_[0].text == text;
  }

  std::string_view Advance() { return std::exchange(rest_, rest_.subspan(1))[0].text; }

  // Empty if none of them is next.
  std::string_view TakeAny(std::initializer_list<std::string_view> texts) {
    const bool found = std::ranges::any_of(texts, [&](auto text) { return Next(text); });
    return found ? Advance() : "";
  }

  bool Take(std::string_view text) { return !TakeAny({text}).empty(); }

  void Expect(std::string_view text) {
    if (!Take(text)) Unexpected();
  }

  std::string_view Name() {
    if (!Next(Token::Kind::kName)) Unexpected();
    return Advance();
  }

  [[noreturn]] void Unexpected() const {
    Refuse(rest_.empty() ? "an unfinished expression" : "an unexpected `" + rest_[0].text + "`");
  }

  std::span<const Token> rest_;
  const Value& variables_;
};

}  // namespace

Value Evaluate(std::span<const Token> tokens, const Value& variables) {
  return Parser(tokens, variables).Whole()();
}

}  // namespace erode::jinja
