#include "worker/data/hub/client.h"

#include <algorithm>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>
#include <cpr/session.h>
#include <cpr/util.h>

#include "common/sha256.h"
#include "common/status.h"
#include "worker/data/hub/names.h"

namespace erode::hub {
namespace {

constexpr int kMostRedirects = 10;

template <typename... Parts>
absl::Status Trouble(const Parts&... parts) {
  return absl::UnavailableError(absl::StrCat(parts...));
}

absl::Status NotAHub(std::string_view header) {
  return Trouble("the hub's answer has no valid ", header, "; check HF_ENDPOINT and any proxy");
}

// "https://host:port/" of a URL.
std::string Origin(std::string url) {
  url += '/';
  return absl::AsciiStrToLower(url.substr(0, url.find('/', url.find("//") + 2) + 1));
}

std::string Field(const cpr::Response& response, const std::string& name) {
  const auto field = response.header.find(name);
  return field == response.header.end() ? "" : field->second;
}

std::string Unquote(std::string_view etag) {
  return std::string(
      absl::StripSuffix(absl::StripPrefix(absl::StripPrefix(etag, "W/"), "\""), "\""));
}

// Fills the gaps in `file`. A redirect's own ETag and length are those of its text, so it describes
// the file that it points to in X-Linked fields.
void Learn(const cpr::Response& response, RemoteFile& file) {
  const auto field = [&](const std::string& linked, const std::string& own) {
    const bool use_own = response.status_code == 200 && !response.header.contains(linked);
    return Field(response, use_own ? own : linked);
  };
  if (file.commit.empty()) file.commit = Field(response, "X-Repo-Commit");
  if (file.etag.empty()) file.etag = Unquote(field("X-Linked-Etag", "ETag"));
  int64_t bytes = 0;
  if (!file.bytes && absl::SimpleAtoi(field("X-Linked-Size", "Content-Length"), &bytes)) {
    file.bytes = bytes;
  }
}

// Mirrors send a plain 404, without the hub's error code.
bool SaysNoSuchFile(const cpr::Response& response) {
  const std::string code = Field(response, "X-Error-Code");
  return code == "EntryNotFound" || (code.empty() && response.status_code == 404);
}

absl::Status Refusal(const cpr::Response& response, bool has_token) {
  const std::string code = Field(response, "X-Error-Code");
  if (code == "RevisionNotFound") {
    return BadInput("the model has no such revision; give one of its branches, tags or commits");
  }
  if (code == "GatedRepo") {
    return BadInput("the model is gated; accept its terms on the hub and set HF_TOKEN to ",
                    has_token ? "a token that has access, as the present one has none"
                              : "a token of that account");
  }
  // The hub answers alike for private and missing models.
  if (code == "RepoNotFound" || response.status_code == 401 || response.status_code == 403) {
    return BadInput("the hub has no such model, or denies access to it; check the id, and ",
                    has_token ? "that your token (HF_TOKEN or the token file) is valid"
                              : "set HF_TOKEN if the model is private");
  }
  return Trouble("the hub answered with HTTP status ", response.status_code);
}

}  // namespace

Client::Client(Settings settings, std::string repository)
    : settings_(std::move(settings)),
      repository_(std::move(repository)),
      session_(std::make_unique<cpr::Session>()) {
  session_->SetUserAgent("erode");
  // Sizes and hashes are those of the uncompressed file.
  session_->SetAcceptEncoding({"identity"});
  if (!settings_.ca_bundle.empty()) {
    session_->SetSslOptions(cpr::Ssl(cpr::ssl::CaInfo(settings_.ca_bundle)));
  }
}

Client::~Client() = default;

std::string Client::Url(std::string_view revision, std::string_view file) const {
  return absl::StrCat(settings_.endpoint, "/", repository_, "/resolve/",
                      cpr::util::urlEncode(revision), "/",
                      absl::StrReplaceAll(cpr::util::urlEncode(file), {{"%2F", "/"}}));
}

absl::Status Client::Aim(const std::string& url) {
  if (!std::ranges::all_of(settings_.token, absl::ascii_isgraph)) {
    return BadInput("the hub token is not one word of ASCII; mend HF_TOKEN or the token file");
  }
  if (!url.starts_with("https://") && !url.starts_with("http://")) {
    return BadInput("the hub's address must start with https:// or http://; check HF_ENDPOINT");
  }
  cpr::Header header;
  if (!settings_.token.empty() && Origin(url) == Origin(settings_.endpoint)) {
    header["Authorization"] = "Bearer " + settings_.token;
  }
  session_->SetUrl(url);
  session_->SetHeader(header);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<RemoteFile>> Client::Head(
    std::string_view revision, std::string_view file,
    absl::FunctionRef<bool(const RemoteFile&)> enough) {
  session_->SetRedirect(cpr::Redirect(/*p_follow=*/false));
  session_->SetTimeout(absl::ToChronoMilliseconds(settings_.answer_timeout));
  RemoteFile found{.name = std::string(file)};
  std::string url = Url(revision, file);
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    ERODE_RETURN_IF_ERROR(Aim(url));
    const cpr::Response response = session_->Head();
    if (response.error) return Trouble("cannot reach the hub: ", response.error.message);
    if (SaysNoSuchFile(response)) return std::nullopt;
    const char* next = nullptr;
    curl_easy_getinfo(session_->GetCurlHolder()->handle, CURLINFO_REDIRECT_URL, &next);
    if (next == nullptr && response.status_code != 200) {
      return Refusal(response, !settings_.token.empty());
    }
    Learn(response, found);
    if (next == nullptr || enough(found)) {
      if (!IsCommit(found.commit)) return NotAHub("X-Repo-Commit");
      return found;
    }
    url = next;
  }
  return Trouble("the hub redirected more than ", kMostRedirects, " times");
}

absl::StatusOr<std::optional<std::string>> Client::Pin(std::string_view revision,
                                                       std::string_view file) {
  ERODE_ASSIGN_OR_RETURN(
      const std::optional<RemoteFile> found,
      Head(revision, file, [](const RemoteFile& known) { return !known.commit.empty(); }));
  if (!found) return std::nullopt;
  return found->commit;
}

absl::StatusOr<std::optional<RemoteFile>> Client::Describe(std::string_view commit,
                                                           std::string_view file) {
  ERODE_ASSIGN_OR_RETURN(std::optional<RemoteFile> found,
                         Head(commit, file, [](const RemoteFile& known) {
                           return !known.commit.empty() && !known.etag.empty() && known.bytes;
                         }));
  if (found && found->commit != commit) return NotAHub("X-Repo-Commit");
  if (found && !IsEtag(found->etag)) return NotAHub("ETag");
  return found;
}

absl::Status Client::Download(const RemoteFile& file, AtomicFile& sink,
                              absl::FunctionRef<void(int64_t)> progress) {
  // Asks the hub afresh, as the signed address that it redirects to expires. libcurl drops the
  // Authorization header when a redirect changes the scheme, host or port.
  ERODE_RETURN_IF_ERROR(Aim(Url(file.commit, file.name)));
  session_->SetRedirect(cpr::Redirect(kMostRedirects, /*p_follow=*/true, /*p_cont_send_cred=*/false,
                                      cpr::PostRedirectFlags::NONE));
  session_->SetTimeout(0);

  Sha256 hash;
  int64_t received = 0;
  absl::Time last_received = absl::Now();
  absl::Status stopped;
  const absl::Cleanup forget_locals = [this] {
    session_->SetProgressCallback({});
    session_->SetWriteCallback({});
  };
  session_->SetProgressCallback(cpr::ProgressCallback([&](auto... /*counts*/) {
    if (absl::Now() - last_received > settings_.stall_timeout) {
      stopped = Trouble("the download of ", file.name, " stalled for ",
                        absl::FormatDuration(settings_.stall_timeout));
    }
    progress(received);
    return stopped.ok();
  }));
  const cpr::Response response =
      session_->Download(cpr::WriteCallback([&](std::string_view bytes, intptr_t /*unused*/) {
        received += std::ssize(bytes);
        hash.Update(bytes);
        stopped = received > file.bytes.value_or(received)
                      ? Trouble(file.name, " is longer than the hub announced")
                      : sink.Append(bytes);
        last_received = absl::Now();
        return stopped.ok();
      }));

  if (response.status_code >= 400) {
    if (!Field(response, "X-Error-Code").empty()) {
      return Refusal(response, !settings_.token.empty());
    }
    return Trouble("the download of ", file.name, " failed with HTTP status ",
                   response.status_code);
  }
  ERODE_RETURN_IF_ERROR(stopped);
  if (response.error) {
    return Trouble("the download of ", file.name, " failed: ", response.error.message);
  }
  if (const int64_t announced = file.bytes.value_or(received); received != announced) {
    return Trouble(file.name, " has ", received, " bytes, but the hub announced ", announced);
  }
  if (IsSha256(file.etag) && hash.Finish() != file.etag) {
    return Trouble(file.name, " does not have the SHA-256 that the hub announced");
  }
  return absl::OkStatus();
}

}  // namespace erode::hub
