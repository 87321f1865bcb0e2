#include "pcomm/runtime/join.h"

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/options.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/base/wire.h"
#include "pcomm/boot/exchange.h"
#include "pcomm/boot/heritage.h"
#include "pcomm/boot/linux_platform.h"
#include "pcomm/boot/rank_info.h"
#include "pcomm/boot/settings.h"
#include "pcomm/boot/starter.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/net/ucx_carrier.h"
#include "pcomm/runtime/engine_setup.h"
#include "pcomm/shm/shm_carrier.h"
#include "pcomm/telemetry/trace_file.h"

namespace pcomm::internal {
namespace {

constexpr uint8_t kShmRoute = 0;
constexpr uint8_t kUcxRoute = 1;

absl::StatusOr<Bootstrap> ChooseBootstrap(const JobOptions& options) {
  const std::optional<Bootstrap>& given = options.bootstrap;
  if (!given) return BootstrapFromStarter(ValidSettings(options, environ));
  if (given->rank < 0 || given->rank >= given->size || !given->all_gather) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a Bootstrap needs an all_gather and a rank below its size; this one "
        "has rank ",
        given->rank, " and size ", given->size));
  }
  return *given;
}

// Most ranks talk to few others, so a limit that is too low for all is no
// error.
void MakeRoomForPeers(int rank, int job_size) {
  const size_t count = kDescriptorsPerPeer * (job_size - 1);
  if (MakeRoomForDescriptors(count) || rank != 0) return;
  absl::FPrintF(stderr,
                "pcomm: a rank that talks to all %d others may need %d "
                "descriptors for them; raise the hard limit, `ulimit -Hn`\n",
                job_size - 1, count);
}

void PointOutUnknown(const Settings& settings) {
  static std::once_flag once;
  if (settings.unknown.empty()) return;
  std::call_once(once, [&] {
    for (const std::string& name : settings.unknown) {
      absl::FPrintF(stderr, "pcomm: there is no setting %s, so it is ignored\n",
                    Quoted(name));
    }
  });
}

// There are two exchanges: of RankInfos, and then of UCX addresses. Each step's
// failure goes into the next exchange, so that no rank is left waiting.
class Joining {
 public:
  explicit Joining(Bootstrap bootstrap) : bootstrap_(std::move(bootstrap)) {}

  absl::StatusOr<EngineSetup> Run(const absl::StatusOr<Settings>& settings) {
    PCOMM_ASSIGN_OR_RETURN(const std::vector<std::string> texts,
                           Exchange(bootstrap_, Introduce(settings)));
    PCOMM_ASSIGN_OR_RETURN(const std::vector<RankInfo> infos,
                           ReadRankInfos(texts, bootstrap_.rank));
    PCOMM_ASSIGN_OR_RETURN(std::vector<std::string> addresses,
                           Exchange(bootstrap_, Prepare(*settings, infos)));
    if (setup_.trace) PCOMM_RETURN_IF_ERROR(setup_.trace->Begin(setup_.job_id));
    setup_.hosts.reserve(addresses.size());
    for (std::string& address : addresses) {
      if (!WireReader(address).Read(setup_.hosts.emplace_back())) {
        return absl::DataLossError("a rank's address is malformed");
      }
      address.erase(0, sizeof setup_.hosts.back());
    }
    if (ucx_ != nullptr) {
      PCOMM_RETURN_IF_ERROR(ucx_->Meet(std::move(addresses)));
      setup_.carriers.push_back(std::move(ucx_));
    }
    return std::move(setup_);
  }

 private:
  absl::StatusOr<std::string> Introduce(
      const absl::StatusOr<Settings>& settings) {
    PCOMM_RETURN_IF_ERROR(settings.status());
    const RankInfo info = OwnRankInfo(*settings, UniqueSocketName());
    PCOMM_ASSIGN_OR_RETURN(listener_, ListenOn(info.socket_name));
    return ToWire(info);
  }

  // Returns this rank's host, and then its UCX address if it needs one.
  absl::StatusOr<std::string> Prepare(const Settings& settings,
                                      const std::vector<RankInfo>& infos) {
    const int rank = bootstrap_.rank;
    MakeRoomForPeers(rank, bootstrap_.size);
    PCOMM_ASSIGN_OR_RETURN(std::vector<int> neighbours,
                           FindLocalRanks(infos, rank));
    const bool one_host = neighbours.size() == infos.size();
    if (settings.transport == Transport::kShm && !one_host) {
      return absl::InvalidArgumentError(
          absl::StrCat("the transport is shm, but only ", neighbours.size(),
                       " of the ", infos.size(), " ranks are on this host"));
    }
    if (settings.transport >= Transport::kUcx) neighbours = {rank};

    setup_.rank = rank;
    setup_.job_id = infos[0].nonce;
    setup_.default_timeout = settings.timeout;
    setup_.unexpected_budget = settings.unexpected_budget;
    setup_.progress_thread = settings.progress_thread;
    setup_.memory_budget = settings.memory_budget;
    setup_.explain_after = settings.explain_after;
    setup_.summary = settings.summary;
    setup_.compression = settings.compression;
    if (!settings.trace.empty()) {
      PCOMM_ASSIGN_OR_RETURN(setup_.trace,
                             TraceFile::Open(settings.trace, setup_.job_id));
    }
    PCOMM_RETURN_IF_ERROR(PrepareHost(infos, neighbours));
    std::string host = ToWire(neighbours.front());
    if (neighbours.size() == infos.size()) return host;
    const auto peer_count = static_cast<int>(infos.size() - neighbours.size());
    PCOMM_ASSIGN_OR_RETURN(
        ucx_, UcxCarrier::Create({settings.ucx_library, settings.transport,
                                  one_host, settings.host_timeout, peer_count},
                                 rank, bootstrap_.size, setup_.job_id));
    return host + ucx_->Address();
  }

  absl::Status PrepareHost(const std::vector<RankInfo>& infos,
                           const std::vector<int>& neighbours) {
    Surroundings surroundings = {.crowded = IsCrowded(infos, setup_.rank),
                                 .has_asymmetric_fences = true};
    HostInfo host = {setup_.rank, setup_.job_id, std::move(listener_), {}};
    setup_.routes.assign(infos.size(), kUcxRoute);
    for (const int neighbour : neighbours) {
      setup_.routes[neighbour] = kShmRoute;
      host.socket_names[neighbour] = infos[neighbour].socket_name;
      surroundings.has_asymmetric_fences &=
          infos[neighbour].has_asymmetric_fences != 0;
    }
    PCOMM_ASSIGN_OR_RETURN(setup_.platform, NewLinuxPlatform(surroundings));
    PCOMM_ASSIGN_OR_RETURN(setup_.carriers.emplace_back(),
                           NewShmCarrier(std::move(host)));
    return absl::OkStatus();
  }

  Bootstrap bootstrap_;
  Descriptor listener_;
  EngineSetup setup_;
  std::unique_ptr<UcxCarrier> ucx_;
};

}  // namespace

absl::StatusOr<EngineSetup> Join(const JobOptions& options) {
  const Heritage inherited = ClaimLaunchersVariables();
  absl::StatusOr<Settings> settings = ResolveSettings(options, environ);
  PCOMM_ASSIGN_OR_RETURN(Bootstrap bootstrap, ChooseBootstrap(options));
  if (settings.ok()) {
    // A rank's helper would replace the rank's trace.
    if (inherited.any() && bootstrap.size == 1) settings->trace.clear();
    if (bootstrap.rank == 0) PointOutUnknown(*settings);
  }
  const std::string context =
      absl::StrCat("rank ", bootstrap.rank, ", joining");
  absl::StatusOr<EngineSetup> setup =
      Joining(std::move(bootstrap)).Run(settings);
  PCOMM_RETURN_IF_ERROR(InContext(context, setup.status()));
  return setup;
}

}  // namespace pcomm::internal
