// Early returns for absl::Status, and the one place where exceptions become one.
#pragma once

#include <exception>
#include <string_view>
#include <type_traits>
#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#define ERODE_RETURN_IF_ERROR(expression)                               \
  do {                                                                  \
    if (absl::Status erode_status = (expression); !erode_status.ok()) { \
      return erode_status;                                              \
    }                                                                   \
  } while (false)

// ERODE_ASSIGN_OR_RETURN(const int size, Measure());
#define ERODE_ASSIGN_OR_RETURN(declaration, ...) \
  ERODE_ASSIGN_THROUGH(ERODE_JOIN(erode_value_, __LINE__), declaration, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and declarations.
#define ERODE_ASSIGN_THROUGH(temporary, declaration, ...)    \
  auto temporary = (__VA_ARGS__);                            \
  if (!temporary.ok()) return std::move(temporary).status(); \
  declaration = *std::move(temporary)
// NOLINTEND(bugprone-macro-parentheses)
#define ERODE_JOIN(a, b) ERODE_JOIN_EXPANDED(a, b)
#define ERODE_JOIN_EXPANDED(a, b) a##b

namespace erode {

// The user's input is at fault, so trying again cannot help.
template <typename... Parts>
absl::Status BadInput(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Puts "`place`: " before the message of an error.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> At(std::string_view place, absl::StatusOr<T> value) {
  if (value.ok()) return value;
  return At(place, value.status());
}

// Calls `function`, which returns a Status or StatusOr, and turns what it throws into `code`.
template <typename Function>
std::invoke_result_t<Function> Catching(absl::StatusCode code, Function&& function) {
  try {
    return std::forward<Function>(function)();
  } catch (const std::exception& error) {
    return absl::Status(code, error.what());
  }
}

}  // namespace erode
