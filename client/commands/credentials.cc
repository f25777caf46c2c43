// The commands that make a cluster's certificates and first tokens. They need no coordinator.
#include <iostream>

#include <absl/strings/str_join.h>
#include <absl/strings/substitute.h>

#include "client/admin/cluster_files.h"
#include "client/commands/commands.h"
#include "client/shell.h"
#include "common/files.h"
#include "common/status.h"

namespace erode {
namespace {

// $0 is the folder and $1 the first host.
constexpr std::string_view kNextSteps = R"(
1. Start a coordinator. It needs only this one folder, and PostgreSQL:
     erode-server --database CONNINFO --listen 0.0.0.0:7443 --credentials $0/coordinator
2. Start workers:
     export ERODE_SERVER=$1:7443 ERODE_CA_FILE=$0/ca.pem
     ERODE_TOKEN_FILE=$0/worker.token erode-worker
3. Add each user, and give them their token and ca.pem for ~/.config/erode:
     export ERODE_TOKEN_FILE=$0/admin.token
     erode admin token add USER --role user --output USER.token
     erode admin user set USER --add-root /FOLDER/OF/MODELS/AND/DATA

Keep ca.key to yourself: only `erode admin renew` needs it.
)";

struct CertificateArguments {
  std::string folder;
  std::vector<std::string> hosts;
};

absl::StatusOr<int> Init(const std::string& /*server*/, const CertificateArguments& arguments) {
  const std::filesystem::path folder =
      (std::filesystem::absolute(arguments.folder) / "").lexically_normal().parent_path();
  ERODE_ASSIGN_OR_RETURN(
      const std::vector<std::string> hosts,
      CreateClusterFiles(arguments.folder,
                         arguments.hosts.empty() ? std::vector{HostName()} : arguments.hosts));
  const std::string& first = hosts.front();
  std::cout << "Made an authority, two tokens and a certificate for " << absl::StrJoin(hosts, ", ")
            << ".\n"
            << absl::Substitute(
                   kNextSteps, ShellWord(folder.string()),
                   absl::StrContains(first, ':') ? absl::StrCat("[", first, "]") : first);
  return 0;
}

absl::StatusOr<int> Renew(const std::string& /*server*/, const CertificateArguments& arguments) {
  ERODE_ASSIGN_OR_RETURN(const std::vector<std::string> hosts,
                         RenewCertificate(arguments.folder, arguments.hosts));
  std::cout << "Made a new certificate for " << absl::StrJoin(hosts, ", ") << ".\nGive "
            << (std::filesystem::path(arguments.folder) / kCoordinatorFolder).string()
            << " to the coordinators and restart them. Clients and workers need no change.\n";
  return 0;
}

}  // namespace

void AddCredentialCommands(CommandLine& line, CLI::App& admin) {
  for (const auto [command, arguments] :
       {line.Add(admin, "init", "Make a cluster's certificates and first tokens", Init),
        line.Add(admin, "renew", "Renew the coordinators' certificate, or add hosts", Renew)}) {
    command.add_option("DIR", arguments.folder, "The folder of the credentials")->required();
    command
        .add_option("--host", arguments.hosts,
                    command.get_name() == "init"
                        ? "The coordinators' DNS names and IP addresses. Default: this host's name"
                        : "More DNS names and IP addresses")
        ->type_name("NAME")
        ->delimiter(',');
  }
}

}  // namespace erode
