#include "pcomm/boot/rank_info.h"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/protocol_version.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/settings.h"

namespace pcomm::internal {
namespace {

std::string AllowedProcessors() {
  cpu_set_t allowed = {};
  sched_getaffinity(0, sizeof allowed, &allowed);
  // Any object may be read as chars.
  std::string bits(reinterpret_cast<const char*>(&allowed), sizeof allowed);
  bits.erase(bits.find_last_not_of('\0') + 1);
  return bits;
}

}  // namespace

RankInfo OwnRankInfo(const Settings& settings, std::string socket_name) {
  // Without /proc all ranks look alike, and only their sockets tell them apart.
  struct stat network = {};
  stat("/proc/thread-self/ns/net", &network);
  return {.version = kProtocolVersion,
          .nonce = RandomBits(),
          .transport = settings.transport,
          .has_asymmetric_fences = EnableAsymmetricFences(),
          .checks_mpi = settings.check,
          .socket_name = std::move(socket_name),
          .kernel = ReadSmallFile("/proc/sys/kernel/random/boot_id"),
          .network_namespace = network.st_ino,
          .processors = AllowedProcessors()};
}

absl::StatusOr<std::vector<RankInfo>> ReadRankInfos(
    std::span<const std::string> texts, int rank) {
  std::vector<RankInfo> infos;
  for (const std::string& text : texts) {
    uint32_t version = 0;
    if (WireReader(text).Read(version) && version != kProtocolVersion) {
      return absl::FailedPreconditionError(
          absl::StrCat("rank ", infos.size(), " speaks protocol ", version,
                       " and rank ", rank, " protocol ", kProtocolVersion,
                       "; build all with the same pcomm"));
    }
    std::optional<RankInfo> info = FromWire<RankInfo>(text);
    if (!info) {
      return absl::DataLossError(
          absl::StrCat("rank ", infos.size(), "'s RankInfo is malformed"));
    }
    if (!infos.empty() && info->transport != infos[0].transport) {
      return absl::InvalidArgumentError(
          absl::StrCat("all ranks need the same transport, but rank 0 has ",
                       NameOf(infos[0].transport), " and rank ", infos.size(),
                       " has ", NameOf(info->transport)));
    }
    if (!infos.empty() && info->checks_mpi != infos[0].checks_mpi) {
      return absl::InvalidArgumentError(
          absl::StrCat("all ranks need the same PCOMM_CHECK, but ranks 0 and ",
                       infos.size(), " differ"));
    }
    infos.push_back(*std::move(info));
  }
  return infos;
}

absl::StatusOr<std::vector<int>> FindLocalRanks(std::span<const RankInfo> infos,
                                                int rank) {
  const RankInfo& own = infos[rank];
  std::vector<int> local_ranks;
  for (int other = 0; other < static_cast<int>(infos.size()); ++other) {
    const RankInfo& info = infos[other];
    const bool unknown =
        info.network_namespace == 0 || own.network_namespace == 0;
    if (!unknown && (info.kernel != own.kernel ||
                     info.network_namespace != own.network_namespace)) {
      continue;
    }
    PCOMM_ASSIGN_OR_RETURN(const bool reached, IsWithinReach(info.socket_name));
    if (reached || other == rank) local_ranks.push_back(other);
  }
  return local_ranks;
}

bool IsCrowded(std::span<const RankInfo> infos, int rank) {
  const RankInfo& own = infos[rank];
  int ranks = 0;
  int rivals = 0;  // These ranks may use exactly the same processors.
  std::string used;
  for (const RankInfo& info : infos) {
    if (info.kernel != own.kernel) continue;
    ++ranks;
    rivals += info.processors == own.processors ? 1 : 0;
    used.resize(std::max(used.size(), info.processors.size()));
    for (size_t i = 0; i < info.processors.size(); ++i) {
      used[i] = static_cast<char>(used[i] | info.processors[i]);
    }
  }
  const auto count = [](const std::string& bits) {
    int ones = 0;
    for (const char byte : bits) ones += std::popcount<uint8_t>(byte);
    return ones;
  };
  return ranks > count(used) || rivals > count(own.processors) ||
         rivals > std::ceil(CpuQuota().value_or(rivals));
}

}  // namespace pcomm::internal
