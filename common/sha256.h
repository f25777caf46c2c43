#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's name.

namespace erode {

// Hashes content that arrives in pieces.
class Sha256 {
 public:
  Sha256();

  void Update(std::string_view bytes);

  // Returns 64 lower-case hex digits. The object is spent afterwards.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string Sha256Hex(std::string_view bytes);

}  // namespace erode
