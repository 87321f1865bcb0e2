#include "tools/launch/hosts.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/status_macros.h"
#include "tools/launch/netlink.h"

namespace pcomm::launch {
namespace {

using internal::Descriptor;
using internal::SystemError;

constexpr int kLoopbackIndex = 1;
constexpr int kPrefixLength = 16;

// The indices lie above those of the tunnels that some kernels put into every
// namespace. A cable's ends differ in theirs, or the kernel would take up to a
// second to notice its carrier.
Interface Rail(int rail) { return {100 + rail, absl::StrCat("eth", rail)}; }
Interface Bridge(int rail) { return {100 + rail, absl::StrCat("rail", rail)}; }
Interface Port(int host, int rail) {
  return {1000 * (rail + 1) + host, absl::StrCat("host", host, "rail", rail)};
}

uint32_t Address(int host, int rail) {
  return (10 << 24) | (rail << 16) | (host + 1);
}

absl::Status WriteFile(const char* path, std::string_view text) {
  const Descriptor file(open(path, O_WRONLY | O_CLOEXEC));
  if (file.valid() && write(file.get(), text.data(), text.size()) >= 0) {
    return absl::OkStatus();
  }
  return SystemError(absl::StrCat("write ", path));
}

absl::Status EnterUserNamespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(CLONE_NEWUSER) != 0) {
    const bool has_threads = errno == EINVAL;
    const absl::Status refusal = SystemError(
        has_threads ? "create a user namespace beside a sanitizer's thread"
                    : "create a user namespace");
    // A privileged process can do without.
    return unshare(CLONE_NEWNET) == 0 ? absl::OkStatus() : refusal;
  }
  PCOMM_RETURN_IF_ERROR(WriteFile("/proc/self/setgroups", "deny"));
  PCOMM_RETURN_IF_ERROR(
      WriteFile("/proc/self/uid_map", absl::StrCat(user, " ", user, " 1")));
  return WriteFile("/proc/self/gid_map", absl::StrCat(group, " ", group, " 1"));
}

absl::StatusOr<Descriptor> CurrentNetwork() {
  return Descriptor::FromCall(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC),
                              "open /proc/self/ns/net");
}

absl::Status EnterNetwork(const Descriptor& network) {
  if (setns(network.get(), CLONE_NEWNET) == 0) return absl::OkStatus();
  return SystemError("enter a network namespace");
}

struct Network {
  Descriptor handle;
  Netlink netlink;
};

absl::StatusOr<Network> EnterNewNetwork() {
  if (unshare(CLONE_NEWNET) != 0) {
    return SystemError("create a network namespace");
  }
  PCOMM_ASSIGN_OR_RETURN(Descriptor handle, CurrentNetwork());
  PCOMM_ASSIGN_OR_RETURN(Netlink netlink, Netlink::Open());
  return Network{std::move(handle), std::move(netlink)};
}

// UCX passes over an interface until then, and the bridge drops its frames.
absl::Status AwaitCarrier(Netlink& netlink, const Interface& interface) {
  const absl::Time deadline = absl::Now() + absl::Minutes(1);
  while (absl::Now() < deadline) {
    PCOMM_ASSIGN_OR_RETURN(const bool running,
                           netlink.IsRunning(interface.index));
    if (running) return absl::OkStatus();
    absl::SleepFor(absl::Microseconds(200));
  }
  return absl::DeadlineExceededError(
      absl::StrCat("interface ", interface.name, " does not come up"));
}

absl::Status Connect(Network& hub, Network& host, int number, int rail) {
  const Interface port = Port(number, rail);
  const Interface end = Rail(rail);
  PCOMM_RETURN_IF_ERROR(
      hub.netlink.AddCable(port, Bridge(rail).index, end, host.handle));
  PCOMM_RETURN_IF_ERROR(
      host.netlink.AddAddress(end.index, Address(number, rail), kPrefixLength));
  PCOMM_RETURN_IF_ERROR(host.netlink.BringUp(end.index));
  PCOMM_RETURN_IF_ERROR(AwaitCarrier(host.netlink, end));
  return AwaitCarrier(hub.netlink, port);
}

absl::StatusOr<std::vector<Descriptor>> BuildCluster(int hosts, int rails) {
  PCOMM_RETURN_IF_ERROR(EnterUserNamespace());
  PCOMM_ASSIGN_OR_RETURN(Network hub, EnterNewNetwork());
  for (int rail = 0; rail < rails; ++rail) {
    PCOMM_RETURN_IF_ERROR(hub.netlink.AddBridge(Bridge(rail)));
  }
  std::vector<Descriptor> handles;
  for (int number = 0; number < hosts; ++number) {
    PCOMM_ASSIGN_OR_RETURN(Network host, EnterNewNetwork());
    PCOMM_RETURN_IF_ERROR(host.netlink.BringUp(kLoopbackIndex));
    for (int rail = 0; rail < rails; ++rail) {
      PCOMM_RETURN_IF_ERROR(Connect(hub, host, number, rail));
    }
    handles.push_back(std::move(host.handle));
  }
  PCOMM_RETURN_IF_ERROR(EnterNetwork(hub.handle));
  return handles;
}

// The kernel refuses this where parts of /sys are covered, as in containers.
bool MountFreshSysfs() {
  constexpr char kControlGroups[] = "/sys/fs/cgroup";
  const Descriptor groups(open(kControlGroups, O_PATH | O_CLOEXEC));
  if (mount("sysfs", "/sys", "sysfs",
            MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) {
    return false;
  }
  // The rank should still see its limits, if the system showed them.
  mount(absl::StrCat("/proc/self/fd/", groups.get()).c_str(), kControlGroups,
        nullptr, MS_BIND | MS_REC, nullptr);
  return true;
}

// UCX takes only the names of the links, and asks a socket for the rest.
absl::Status ImitateInterfaceList(int rails) {
  if (mount("tmpfs", "/sys/class/net", "tmpfs", 0, "mode=755") != 0) {
    return SystemError("mount over /sys/class/net");
  }
  for (int rail = -1; rail < rails; ++rail) {
    const std::string name = rail < 0 ? "lo" : Rail(rail).name;
    if (symlink(("../../devices/virtual/net/" + name).c_str(),
                ("/sys/class/net/" + name).c_str()) != 0) {
      return SystemError("list an interface in /sys/class/net");
    }
  }
  return absl::OkStatus();
}

absl::Status MoveToHost(const Descriptor& host, int rails) {
  PCOMM_RETURN_IF_ERROR(EnterNetwork(host));
  if (unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) {
    return SystemError("create a mount namespace");
  }
  return MountFreshSysfs() ? absl::OkStatus() : ImitateInterfaceList(rails);
}

// Systems refuse in many ways: by permission, quota, or a missing module.
absl::Status Forbidden(const absl::Status& cause) {
  if (cause.ok()) return cause;
  return absl::PermissionDeniedError(absl::StrCat(
      "hosts need user and network namespaces, which are not to be had here: ",
      cause.message()));
}

}  // namespace

absl::StatusOr<std::vector<Descriptor>> CreateHosts(int hosts, int rails) {
  auto handles = BuildCluster(hosts, rails);
  if (!handles.ok()) return Forbidden(handles.status());
  return handles;
}

absl::StatusOr<Descriptor> ListenInHost(const Descriptor& host,
                                        std::string_view name) {
  PCOMM_ASSIGN_OR_RETURN(const Descriptor home, CurrentNetwork());
  PCOMM_RETURN_IF_ERROR(EnterNetwork(host));
  auto listener = internal::ListenOn(name);
  PCOMM_RETURN_IF_ERROR(EnterNetwork(home));
  return listener;
}

absl::Status EnterHost(const Descriptor& host, int rails) {
  return Forbidden(MoveToHost(host, rails));
}

}  // namespace pcomm::launch
