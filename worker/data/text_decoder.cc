#include "worker/data/text_decoder.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <iconv.h>

#include "common/status.h"
#include "common/text.h"

namespace erode {

absl::StatusOr<std::string> DecodeText(std::string_view bytes, const std::string& encoding,
                                       std::string_view name) {
  // People write latin-1 as Python does, and iconv knows it as latin1.
  const std::string from = encoding.empty() ? "UTF-8"
                                            : absl::StrReplaceAll(absl::AsciiStrToLower(encoding),
                                                                  {{"latin-", "latin"}});
  iconv_t converter = iconv_open("UTF-8", from.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return BadInput("unknown encoding ", Quoted(encoding));
  const absl::Cleanup close = [&] { iconv_close(converter); };

  std::string text;
  text.reserve(bytes.size());
  char* input = const_cast<char*>(bytes.data());
  size_t input_left = bytes.size();
  for (bool full = true; full;) {
    std::array<char, 1 << 16> piece;
    char* output = piece.data();
    size_t room = piece.size();
    full = iconv(converter, &input, &input_left, &output, &room) == static_cast<size_t>(-1) &&
           errno == E2BIG;
    text.append(piece.data(), output);
  }
  // Text holds no NUL, but UTF-16 read as UTF-8 does.
  if (const size_t end = text.find('\0'); input_left > 0 || end != std::string::npos) {
    return BadInput(name, ":", 1 + std::ranges::count(text.substr(0, end), '\n'), ": is not ", from,
                    " text; set `encoding`, such as latin-1, windows-1252 or utf-16");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  return text;
}

}  // namespace erode
