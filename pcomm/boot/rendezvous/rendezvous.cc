#include "pcomm/boot/rendezvous/rendezvous.h"

#include <cstdint>
#include <memory>
#include <span>

#include "absl/strings/str_cat.h"
#include "pcomm/boot/deadline.h"
#include "pcomm/boot/rendezvous/client.h"
#include "pcomm/boot/rendezvous/server.h"

namespace pcomm::internal::rendezvous {
namespace {

template <typename Side>
Bootstrap As(const Plan& plan, absl::Duration join_timeout) {
  auto side = std::make_shared<Side>(plan, JoinDeadline(join_timeout));
  return {.rank = plan.rank,
          .size = plan.size,
          .all_gather = [side](std::span<const std::byte> mine,
                               std::span<std::byte> all) {
            return side->AllGather(mine, all);
          }};
}

}  // namespace

Ports PortsBeside(int taken) {
  constexpr int kNearest = 131;
  constexpr int kFarthest = 134;
  if (taken + kFarthest > UINT16_MAX) {
    return {taken - kFarthest, taken - kNearest};
  }
  return {taken + kNearest, taken + kFarthest};
}

std::string Describe(Ports ports) {
  return ports.first == ports.last
             ? absl::StrCat("port ", ports.first)
             : absl::StrCat("ports ", ports.first, " to ", ports.last);
}

Bootstrap Begin(const Plan& plan, absl::Duration join_timeout) {
  return plan.rank == 0 ? As<Server>(plan, join_timeout)
                        : As<Client>(plan, join_timeout);
}

}  // namespace pcomm::internal::rendezvous
