#include "testing/faults/firewall.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tools/launch/launch.h"

namespace pcomm::faults {

absl::Status CheckFirewallsWork() {
  if (access(kNft, X_OK) != 0 || access(kIp, X_OK) != 0) {
    return absl::NotFoundError("it needs nftables and iproute2");
  }
  return launch::Run({.ranks = 1, .hosts = 1}, [](int) { return 0; }).status();
}

void Administer(const std::string& command) {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct rights[2] = {};
  syscall(SYS_capget, &header, rights);
  rights[0].inheritable |= 1U << CAP_NET_ADMIN;
  syscall(SYS_capset, &header, rights);
  prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_ADMIN, 0, 0);
  // NOLINTNEXTLINE(bugprone-command-processor): only tests give commands.
  ASSERT_EQ(std::system(command.c_str()), 0) << command;
}

void PartFrom(int rank) {
  const std::string address = absl::StrCat("10.0.0.", rank + 1);
  Administer(absl::StrCat(
      kNft,
      " 'add table ip wall; add chain ip wall in { type filter hook "
      "input priority 0; }; add rule ip wall in ip saddr ",
      address, " drop'"));
}

}  // namespace pcomm::faults
