#include "pcomm/net/ucx_context.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/memory/memory.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/system_limits.h"

namespace pcomm::internal {
namespace {

// With its default queues, UCX locks up to this much for each card.
constexpr size_t kUcxBuffersPerCard = 112 << 20;

constexpr std::pair<unsigned, unsigned> kFirstToOrderMlx5 = {1, 22};

}  // namespace

absl::StatusOr<std::unique_ptr<UcxContext>> UcxContext::Create(
    const UcxOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(const UcxLibrary ucx,
                         UcxLibrary::Load(options.library));
  auto context = absl::WrapUnique(new UcxContext(ucx));
  PCOMM_RETURN_IF_ERROR(context->Start(options));
  return context;
}

UcxContext::~UcxContext() {
  if (context_ != nullptr) ucx_.ucp_cleanup(context_);
}

absl::Status UcxContext::Start(const UcxOptions& options) {
  // UCX lists its devices only once it has started, and takes settings only
  // before.
  PCOMM_RETURN_IF_ERROR(Init(options, {}));
  const DevicePlan plan = PlanDevices(options);
  if (plan.avoids_cards &&
      (UsersChoice("TLS") != nullptr ||
       !std::ranges::any_of(resources_, [&](const Lane& lane) {
         return lane.transport == "tcp";
       }))) {
    return absl::ResourceExhaustedError(why_no_cards_);
  }
  if (plan.uses_cards || plan.avoids_cards || plan.uses_bridges) {
    ucx_.ucp_cleanup(std::exchange(context_, nullptr));
    PCOMM_RETURN_IF_ERROR(Init(options, plan));
  }
  if (plan.avoids_cards && !options.one_host && !HasTcpToOtherHosts()) {
    return absl::ResourceExhaustedError(why_no_cards_);
  }
  ordering_facts_ = {.ucx_orders_mlx5 = ucx_.version >= kFirstToOrderMlx5,
                     .puts_are_forced = options.transport == Transport::kUcxPut,
                     .has_cards = plan.uses_cards};
  may_put_ = options.transport != Transport::kUcxChunked &&
             std::ranges::any_of(resources_, [&](const Lane& lane) {
               return ChooseWrites({&lane, 1}, ordering_facts_).method !=
                      WriteMethod::kChunks;
             });
  return absl::OkStatus();
}

DevicePlan UcxContext::PlanDevices(const UcxOptions& options) {
  // UCX passes over bridges, which are all that a hypervisor may have.
  DevicePlan plan = {.uses_bridges =
                         !options.one_host && !HasTcpToOtherHosts()};
  const size_t cards = CountCards();
  if (cards == 0) return plan;
  const std::optional<size_t> limit = LockedMemoryLimit();
  if (limit && *limit < cards * kUcxBuffersPerCard) {
    plan.avoids_cards = true;
    why_no_cards_ = absl::StrCat(
        "RDMA needs at least ", cards * kUcxBuffersPerCard >> 10,
        " KiB of locked memory here, but `ulimit -l` is ", *limit >> 10,
        "; set it to unlimited, also for the service that starts the ranks");
    return plan;
  }
  plan.uses_cards = true;
  plan.locked_memory_is_limited = limit.has_value();
  // Each card locks a registered page anew.
  if (limit) locked_memory_left_ = *limit / cards - kUcxBuffersPerCard;
  return plan;
}

absl::Status UcxContext::Init(const UcxOptions& options,
                              const DevicePlan& plan) {
  const UcxLibrary& ucx = ucx_;
  ucp_config_t* config = nullptr;
  PCOMM_RETURN_IF_ERROR(
      ucx.Check(ucx.ucp_config_read(nullptr, nullptr, &config),
                "read its UCX_ settings"));
  const absl::Cleanup release = [&] { ucx.ucp_config_release(config); };
  for (const UcxSetting& setting : ChooseUcxSettings(options, plan)) {
    const ucs_status_t status =
        ucx.ucp_config_modify(config, setting.name, setting.value.c_str());
    if (setting.may_be_unknown) continue;
    PCOMM_RETURN_IF_ERROR(
        ucx.Check(status, absl::StrCat("set ", setting.name)));
  }
  ucp_params_t params = {};
  params.field_mask =
      UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
  // Above 256 peers, UCX prefers transports that need no queue pair for each.
  params.estimated_num_eps = options.peer_count;
  params.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  if (options.transport != Transport::kUcxChunked) {
    params.features |= UCP_FEATURE_RMA;
  }
  PCOMM_RETURN_IF_ERROR(
      ucx.Check(ucx.ucp_init_version(UCP_API_MAJOR, kOldestUcxMinor, &params,
                                     config, &context_),
                "start (check UCX_TLS and UCX_NET_DEVICES)"));
  ListResources();
  return absl::OkStatus();
}

void UcxContext::ListResources() {
  resources_.clear();
  char* text = nullptr;
  size_t size = 0;
  FILE* const stream = open_memstream(&text, &size);
  if (stream == nullptr) return;
  ucx_.ucp_context_print_info(context_, stream);
  std::fclose(stream);
  const absl::Cleanup release = [&] { std::free(text); };
  // UCX lists them only in text, as "transport/device" at the ends of lines.
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::StrContains(line, " resource ")) continue;
    auto [transport, device] = std::pair<std::string, std::string>(
        absl::StrSplit(line.substr(line.rfind(' ') + 1), '/'));
    resources_.push_back({std::move(transport), std::move(device)});
  }
}

size_t UcxContext::CountCards() const {
  absl::flat_hash_set<std::string_view> cards;
  for (const Lane& lane : resources_) {
    if (IsRdma(lane.transport)) cards.insert(lane.device);
  }
  return cards.size();
}

bool UcxContext::HasTcpToOtherHosts() const {
  return std::ranges::any_of(resources_, [](const Lane& lane) {
    return lane.transport == "tcp" && lane.device != "lo";
  });
}

bool UcxContext::ReserveLockedMemory(size_t size) {
  if (size > locked_memory_left_) return false;
  locked_memory_left_ -= size;
  return true;
}

}  // namespace pcomm::internal
