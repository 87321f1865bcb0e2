// Ranks first exchange a RankInfo, from which each works out its placement.

#ifndef PCOMM_BOOT_RANK_INFO_H_
#define PCOMM_BOOT_RANK_INFO_H_

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "pcomm/base/options.h"
#include "pcomm/boot/settings.h"

namespace pcomm::internal {

struct RankInfo {
  uint32_t version = 0;  // It comes first in every version.
  uint64_t nonce = 0;
  Transport transport = Transport::kAuto;
  uint8_t has_asymmetric_fences = 0;
  uint8_t checks_mpi = 0;
  std::string socket_name = {};
  // Ranks that differ in either cannot reach each other's sockets.
  std::string kernel = {};
  uint64_t network_namespace = 0;
  // This is a cpu_set_t without its trailing zeros.
  std::string processors = {};

  static auto Fields(auto& s) {
    return std::tie(s.version, s.nonce, s.transport, s.has_asymmetric_fences,
                    s.checks_mpi, s.socket_name, s.kernel, s.network_namespace,
                    s.processors);
  }
};

RankInfo OwnRankInfo(const Settings& settings, std::string socket_name);

// Fails unless all ranks agree on the version, the transport and PCOMM_CHECK.
absl::StatusOr<std::vector<RankInfo>> ReadRankInfos(
    std::span<const std::string> texts, int rank);

// Returns the ranks to which `rank` can pass a descriptor, itself included.
absl::StatusOr<std::vector<int>> FindLocalRanks(std::span<const RankInfo> infos,
                                                int rank);

// Returns whether the ranks on `rank`'s machine outnumber the processors they
// may use.
bool IsCrowded(std::span<const RankInfo> infos, int rank);

}  // namespace pcomm::internal

#endif  // PCOMM_BOOT_RANK_INFO_H_
