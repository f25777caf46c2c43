#include "worker/chat/jinja_values.h"

#include <algorithm>
#include <stdexcept>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include "common/text.h"
#include "worker/chat/jinja_source.h"

namespace erode::jinja {
namespace {

constexpr size_t kMaxTextBytes = 16 << 20;
constexpr int64_t kMaxInteger = 100'000;

// Today, for every template: the date that Llama 3.1's has by default.
constexpr absl::CivilDay kToday(2024, 7, 26);

const std::string& String(const Value& value) { return value.get_ref<const std::string&>(); }

int64_t Integer(const Value& value) {
  if (!value.is_number_integer()) Refuse(absl::StrCat(value.type_name(), " as a number"));
  const auto number = value.get<int64_t>();
  if (std::abs(number) > kMaxInteger) Refuse("a large number");
  return number;
}

Value Bounded(std::string text) {
  if (text.size() > kMaxTextBytes) Refuse("a very long text");
  return text;
}

bool Equal(const Value& left, const Value& right) {
  if (left.is_discarded() || right.is_discarded()) return left.type() == right.type();
  if (left.is_boolean() && right.is_number()) return right == int{left.get<bool>()};
  return left.is_number() && right.is_boolean() ? Equal(right, left) : left == right;
}

bool Contains(const Value& whole, const Value& part) {
  if (whole.is_discarded()) return false;
  if (whole.is_string()) return absl::StrContains(String(whole), String(part));
  if (whole.is_object()) return whole.contains(String(part));
  if (!whole.is_array()) Refuse(absl::StrCat("`in` on ", whole.type_name()));
  return std::ranges::any_of(whole, [&](const Value& each) { return Equal(each, part); });
}

Value Compute(int64_t left, std::string_view symbol, int64_t right) {
  if (symbol == "+") return left + right;
  if (symbol == "-") return left - right;
  if (symbol == "*") return left * right;
  if (symbol == "%" && right > 0) return ((left % right) + right) % right;
  if (symbol == "<") return left < right;
  if (symbol == "<=") return left <= right;
  if (symbol == ">") return left > right;
  if (symbol == ">=") return left >= right;
  Refuse(symbol);
}

Value Strip(const Value& value, std::string_view name, const std::vector<Value>& arguments) {
  const std::string* characters = arguments.empty() ? nullptr : &String(arguments[0]);
  std::string_view text = String(value);
  if (name != "rstrip") text = StripLeft(text, characters);
  if (name != "lstrip") text = StripRight(text, characters);
  return text;
}

}  // namespace

void Refuse(std::string_view construct) {
  throw std::invalid_argument(absl::StrCat("it uses ", Printable(construct)));
}

bool IsTrue(const Value& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value != 0;
  if (value.is_string()) return !String(value).empty();
  return !value.is_discarded() && !value.empty();
}

// Jinja prints Undefined as nothing, but what is undefined here may be defined in transformers.
std::string ToText(const Value& value) {
  if (value.is_string()) return String(value);
  if (value.is_number_integer()) return value.dump();
  Refuse(absl::StrCat(value.is_discarded() ? "an undefined value" : value.type_name(), " as text"));
}

Value Operate(const Value& left, std::string_view symbol, const Value& right) {
  if (symbol == "==" || symbol == "!=") return Equal(left, right) == (symbol == "==");
  if (symbol == "in") return Contains(right, left);
  if (symbol == "~") return Bounded(ToText(left) + ToText(right));
  if (left.is_discarded() || right.is_discarded()) Refuse("an undefined value");
  if (symbol == "+" && left.is_string()) return Bounded(String(left) + String(right));
  return Compute(Integer(left), symbol, Integer(right));
}

Value Element(const Value& value, const Value& key) {
  if (value.is_object()) return value.value(String(key), Undefined());
  if (!value.is_array()) Refuse(absl::StrCat("a part of ", value.type_name()));
  const int64_t index = Integer(key) + (key < 0 ? std::ssize(value) : 0);
  return index >= 0 && index < std::ssize(value) ? value[index] : Undefined();
}

Value Slice(const Value& value, const Value& begin, const Value& end, const Value& step) {
  if (!value.is_array()) Refuse(absl::StrCat("a slice of ", value.type_name()));
  if (step == -1 && begin.is_null() && end.is_null()) {
    return Value::array_t(value.rbegin(), value.rend());
  }
  if (!step.is_null()) Refuse("a slice with a step");
  const int64_t size = std::ssize(value);
  const auto place = [&](const Value& index) {
    return std::clamp<int64_t>(Integer(index) + (index < 0 ? size : 0), 0, size);
  };
  const int64_t first = begin.is_null() ? 0 : place(begin);
  const int64_t last = std::max(first, end.is_null() ? size : place(end));
  return Value::array_t(value.begin() + first, value.begin() + last);
}

Value Filter(const Value& value, std::string_view name, const std::vector<Value>& arguments) {
  if (name == "default" && arguments.size() == 1) {
    return value.is_discarded() ? arguments[0] : value;
  }
  if (name == "replace") return Method(value, name, arguments);
  if (arguments.empty()) {
    if (name == "trim") return Strip(value, name, arguments);
    if (name == "string") return ToText(value);
    if (name == "length" && value.is_string()) return CountCodePoints(String(value));
    if (name == "length" && value.is_structured()) return std::ssize(value);
    if (name == "first" || name == "last") return Element(value, name == "first" ? 0 : -1);
  }
  Refuse(absl::StrCat("the filter ", name));
}

Value Method(const Value& value, std::string_view name, const std::vector<Value>& arguments) {
  const size_t count = arguments.size();
  if (name == "get" && value.is_object() && (count == 1 || count == 2)) {
    return value.value(String(arguments[0]), count == 2 ? arguments[1] : Value());
  }
  if ((name == "strip" || name == "lstrip" || name == "rstrip") && count <= 1) {
    return Strip(value, name, arguments);
  }
  if (value.is_string() && count > 0 && IsTrue(arguments[0])) {
    const std::string& text = String(value);
    const std::string& part = String(arguments[0]);
    if (name == "startswith" && count == 1) return text.starts_with(part);
    if (name == "endswith" && count == 1) return text.ends_with(part);
    if (name == "split" && count == 1) return std::vector<std::string>(absl::StrSplit(text, part));
    if (name == "replace" && count == 2) {
      return Bounded(absl::StrReplaceAll(text, {{part, String(arguments[1])}}));
    }
  }
  Refuse(absl::StrCat("the method ", name));
}

bool Test(const Value& value, std::string_view name) {
  if (name == "defined") return !value.is_discarded();
  if (name == "undefined") return value.is_discarded();
  if (name == "none") return value.is_null();
  if (name == "true" || name == "false") return value.is_boolean() && value == (name == "true");
  if (name == "string") return value.is_string();
  if (name == "mapping") return value.is_object();
  if (name == "iterable" || name == "sequence") {
    return value.is_string() || value.is_structured() || value.is_discarded();
  }
  Refuse(absl::StrCat("the test ", name));
}

Value Function(std::string_view name, const std::vector<Value>& arguments) {
  if (arguments.size() == 1) {
    if (name == "raise_exception") {
      throw std::invalid_argument("it raises the error " + Quoted(ToText(arguments[0])));
    }
    if (name == "strftime_now") {
      const absl::TimeZone zone = absl::UTCTimeZone();
      return absl::FormatTime(String(arguments[0]), absl::FromCivil(kToday, zone), zone);
    }
  }
  Refuse(absl::StrCat("the function ", name));
}

}  // namespace erode::jinja
