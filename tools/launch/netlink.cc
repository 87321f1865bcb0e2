#include "tools/launch/netlink.h"

#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::launch {
namespace {

constexpr uint16_t kCreate = NLM_F_CREATE | NLM_F_EXCL | NLM_F_ACK;

template <typename T>
std::string Bytes(const T& value) {
  // Any object may be read as chars.
  return std::string(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
T FromBytes(std::string_view bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

std::string Attribute(uint16_t type, std::string_view payload) {
  std::string bytes =
      Bytes(rtattr{static_cast<uint16_t>(RTA_LENGTH(payload.size())), type});
  bytes += payload;
  bytes.resize(RTA_ALIGN(bytes.size()));
  return bytes;
}

std::string Link(int index, unsigned flags_to_set) {
  ifinfomsg link{};
  link.ifi_index = index;
  link.ifi_flags = link.ifi_change = flags_to_set;
  return Bytes(link);
}

std::string NewLink(const Interface& interface, unsigned flags) {
  // One queue each way: veth would otherwise get one for each processor.
  return Link(interface.index, flags) + Attribute(IFLA_IFNAME, interface.name) +
         Attribute(IFLA_NUM_TX_QUEUES, Bytes(1)) +
         Attribute(IFLA_NUM_RX_QUEUES, Bytes(1));
}

}  // namespace

absl::StatusOr<Netlink> Netlink::Open() {
  PCOMM_ASSIGN_OR_RETURN(
      internal::Descriptor route,
      internal::Descriptor::FromCall(
          socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE),
          "open a netlink socket"));
  return Netlink(std::move(route));
}

absl::Status Netlink::AddBridge(const Interface& bridge) {
  const std::string body =
      NewLink(bridge, IFF_UP) +
      Attribute(IFLA_LINKINFO, Attribute(IFLA_INFO_KIND, "bridge"));
  return Request(RTM_NEWLINK, kCreate, body, "create a bridge").status();
}

absl::Status Netlink::AddCable(const Interface& port, int bridge,
                               const Interface& far_end,
                               const internal::Descriptor& far_namespace) {
  const std::string peer =
      NewLink(far_end, 0) +
      Attribute(IFLA_NET_NS_FD, Bytes(far_namespace.get()));
  const std::string body =
      NewLink(port, IFF_UP) + Attribute(IFLA_MASTER, Bytes(bridge)) +
      Attribute(IFLA_LINKINFO,
                Attribute(IFLA_INFO_KIND, "veth") +
                    Attribute(IFLA_INFO_DATA, Attribute(VETH_INFO_PEER, peer)));
  return Request(RTM_NEWLINK, kCreate, body, "create a veth pair").status();
}

absl::Status Netlink::AddAddress(int interface, uint32_t address,
                                 int prefix_length) {
  ifaddrmsg header{};
  header.ifa_family = AF_INET;
  header.ifa_prefixlen = prefix_length;
  header.ifa_index = interface;
  const std::string body =
      Bytes(header) + Attribute(IFA_LOCAL, Bytes(htonl(address)));
  return Request(RTM_NEWADDR, kCreate, body, "assign an address").status();
}

absl::Status Netlink::BringUp(int interface) {
  return Request(RTM_SETLINK, NLM_F_ACK, Link(interface, IFF_UP),
                 "bring up an interface")
      .status();
}

absl::StatusOr<bool> Netlink::IsRunning(int interface) {
  PCOMM_ASSIGN_OR_RETURN(
      const std::string reply,
      Request(RTM_GETLINK, 0, Link(interface, 0), "query an interface"));
  return (FromBytes<ifinfomsg>(reply).ifi_flags & IFF_RUNNING) != 0;
}

absl::StatusOr<std::string> Netlink::Request(uint16_t type, uint16_t flags,
                                             std::string_view body,
                                             std::string_view action) {
  nlmsghdr header{};
  header.nlmsg_len = NLMSG_LENGTH(body.size());
  header.nlmsg_type = type;
  header.nlmsg_flags = NLM_F_REQUEST | flags;
  const std::string request = Bytes(header).append(body);
  // Only the start of a reply matters. The kernel drops what does not fit.
  std::string reply(NLMSG_LENGTH(sizeof(nlmsgerr)), '\0');
  if (send(socket_.get(), request.data(), request.size(), 0) < 0 ||
      recv(socket_.get(), reply.data(), reply.size(), 0) < 0) {
    return internal::SystemError(action);
  }
  const bool is_verdict = FromBytes<nlmsghdr>(reply).nlmsg_type == NLMSG_ERROR;
  reply.erase(0, NLMSG_HDRLEN);
  if (const int error = FromBytes<nlmsgerr>(reply).error;
      is_verdict && error != 0) {
    errno = -error;
    return internal::SystemError(action);
  }
  return reply;
}

}  // namespace pcomm::launch
