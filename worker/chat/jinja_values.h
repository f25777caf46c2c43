// What Jinja does with values. These throw, as the JSON library does, where Jinja would raise an
// error or might give another result; jinja.cc catches it all.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace erode::jinja {

using Value = nlohmann::json;

// A "discarded" value stands for Jinja's Undefined.
inline Value Undefined() { return Value::value_t::discarded; }

[[noreturn]] void Refuse(std::string_view construct);

bool IsTrue(const Value& value);

// What {{ value }} prints.
std::string ToText(const Value& value);

// An arithmetic or comparing operator, ~ or `in`.
Value Operate(const Value& left, std::string_view symbol, const Value& right);

// value.key and value[key].
Value Element(const Value& value, const Value& key);

// value[begin:end:step], with null for what is left out.
Value Slice(const Value& value, const Value& begin, const Value& end, const Value& step);

// value | name(arguments).
Value Filter(const Value& value, std::string_view name, const std::vector<Value>& arguments);

// value.name(arguments).
Value Method(const Value& value, std::string_view name, const std::vector<Value>& arguments);

// value is name.
bool Test(const Value& value, std::string_view name);

// name(arguments), for the functions that transformers offers.
Value Function(std::string_view name, const std::vector<Value>& arguments);

}  // namespace erode::jinja
