#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/launch/test_support.h"

namespace pcomm::launch {
namespace {

using internal::Descriptor;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

class HostsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto outcome =
        launch::Run({.ranks = 1, .hosts = 1}, [](int) { return 0; });
    if (absl::IsPermissionDenied(outcome.status())) {
      GTEST_SKIP() << outcome.status();
    }
  }
};

// Prints the interfaces that UCX would find: links in /sys/class/net that are
// running and have an address.
int PrintInterfaces(int rank) {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return 1;
  std::set<std::string> found;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const std::string name = entry->ifa_name;
    if (entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET &&
        (entry->ifa_flags & IFF_RUNNING) != 0 &&
        std::filesystem::is_symlink("/sys/class/net/" + name)) {
      const auto* address = reinterpret_cast<sockaddr_in*>(entry->ifa_addr);
      found.insert(absl::StrCat(name, "=", inet_ntoa(address->sin_addr)));
    }
  }
  freeifaddrs(list);
  Print(absl::StrCat(rank, " ", absl::StrJoin(found, " "), "\n"));
  return 0;
}

// Puts this process where it may mount and set limits, whoever it is.
bool BecomePrivileged() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << absl::StrCat("0 ", user, " 1");
  std::ofstream("/proc/self/gid_map") << absl::StrCat("0 ", group, " 1");
  return true;
}

constexpr int kCannotSetUp = 77;

TEST_F(HostsTest, RanksAreSpreadInBlocksAndSeeTheirOwnInterfaces) {
  const auto result =
      Launcher({.ranks = 3, .hosts = 2, .rails = 2}, PrintInterfaces).Finish();
  EXPECT_THAT(
      Lines(result.out),
      UnorderedElementsAre("0 eth0=10.0.0.1 eth1=10.1.0.1 lo=127.0.0.1",
                           "1 eth0=10.0.0.1 eth1=10.1.0.1 lo=127.0.0.1",
                           "2 eth0=10.0.0.2 eth1=10.1.0.2 lo=127.0.0.1"));
}

TEST_F(HostsTest, EveryHostReachesEveryOtherOnEveryRail) {
  const auto result =
      Launcher({.ranks = 3, .hosts = 3, .rails = 2}, [](int rank) {
        const Descriptor socket(::socket(AF_INET, SOCK_DGRAM, 0));
        sockaddr_in address{AF_INET, htons(7000), {}, {}};
        auto* generic = reinterpret_cast<sockaddr*>(&address);
        if (bind(socket.get(), generic, sizeof address) != 0) return 1;
        Barrier();
        // Datagrams are not sent again, so the links have to work from the
        // start.
        for (int rail = 0; rail < 2; ++rail) {
          for (const int host : {(rank + 1) % 3, (rank + 2) % 3}) {
            inet_aton(absl::StrCat("10.", rail, ".0.", host + 1).c_str(),
                      &address.sin_addr);
            if (sendto(socket.get(), "", 0, 0, generic, sizeof address) != 0) {
              return 2;
            }
          }
        }
        std::set<std::string> senders;
        while (senders.size() < 4) {
          socklen_t size = sizeof address;
          if (recvfrom(socket.get(), nullptr, 0, 0, generic, &size) != 0) {
            return 3;
          }
          senders.insert(inet_ntoa(address.sin_addr));
        }
        Print(absl::StrJoin(senders, " ") + "\n");
        return 0;
      }).Finish();
  EXPECT_THAT(Lines(result.out),
              UnorderedElementsAre("10.0.0.2 10.0.0.3 10.1.0.2 10.1.0.3",
                                   "10.0.0.1 10.0.0.3 10.1.0.1 10.1.0.3",
                                   "10.0.0.1 10.0.0.2 10.1.0.1 10.1.0.2"))
      << result.error;
}

TEST_F(HostsTest, ARankKeepsItsUserFolderAndControlGroups) {
  const auto facts = [] {
    std::set<std::string> groups;
    std::error_code ignored;
    for (const auto& entry :
         std::filesystem::directory_iterator("/sys/fs/cgroup", ignored)) {
      groups.insert(entry.path());
    }
    return absl::StrCat(getuid(), " ", getgid(), " ",
                        std::filesystem::current_path().string(), " ",
                        absl::StrJoin(groups, " "));
  };
  const auto result = Launcher({.ranks = 1, .hosts = 1}, [&](int) {
                        Print(facts());
                        return 0;
                      }).Finish();
  EXPECT_EQ(result.out, facts());
}

TEST_F(HostsTest, InterfacesAreListedWhereSysfsCannotBeMounted) {
  const auto result =
      Subprocess([] {
        // As container runtimes do.
        if (!BecomePrivileged() ||
            mount("tmpfs", "/sys/devices", "tmpfs", 0, nullptr) != 0) {
          return kCannotSetUp;
        }
        return LauncherMain({.ranks = 1, .hosts = 1, .rails = 2}, [](int rank) {
          if (!std::filesystem::is_empty("/sys/devices")) return 1;
          return PrintInterfaces(rank);
        });
      }).Finish();
  if (result.exit_code == kCannotSetUp) GTEST_SKIP() << "no user namespaces";
  EXPECT_EQ(result.out, "0 eth0=10.0.0.1 eth1=10.1.0.1 lo=127.0.0.1\n")
      << result.error;
}

TEST_F(HostsTest, ForbiddenNamespacesAreAnErrorOfTheirOwn) {
  const auto result =
      Subprocess([] {
        // The limit belongs to the new user namespace.
        if (!BecomePrivileged() ||
            !(std::ofstream("/proc/sys/user/max_net_namespaces")
              << 0 << std::flush)) {
          return kCannotSetUp;
        }
        return LauncherMain({.ranks = 2, .hosts = 2}, [](int) { return 0; });
      }).Finish();
  if (result.exit_code == kCannotSetUp) GTEST_SKIP() << "no user namespaces";
  EXPECT_THAT(result.error, HasSubstr("PERMISSION_DENIED: hosts need user and "
                                      "network namespaces"));
}

}  // namespace
}  // namespace pcomm::launch
