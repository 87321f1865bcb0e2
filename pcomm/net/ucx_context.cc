#include "pcomm/net/ucx_context.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

// A segment holds a chunk and its header, so that UCX never cuts one up.
constexpr char kTcpSegmentSize[] = "256k";

const char* UsersChoice(const char* name) {
  return getenv(absl::StrCat("UCX_", name).c_str());
}

std::vector<std::pair<const char*, const char*>> Settings(
    const UcxOptions& options, bool puts_over_tcp) {
  std::vector<std::pair<const char*, const char*>> settings = {
      // pcomm's own shared memory serves a host.
      {"TLS", "^sm,self"},
      {"MAX_RMA_RAILS", "1"},
      {"TCP_TX_SEG_SIZE", kTcpSegmentSize},
      {"TCP_RX_SEG_SIZE", kTcpSegmentSize},
      // UCX aborts a process whose peer dies during a blocking connect.
      {"TCP_CONN_NB", "y"},
      // This finds a dead peer on transports that have no connection to break.
      {"KEEPALIVE_INTERVAL", "400ms"},
      // UCX aborts a process that acknowledges such a put to a dead peer.
      {"PROTOS", "^put/am/*"},
      // pcomm has its own rendezvous. With UCX's on, tcp has no other puts.
      {"RNDV_THRESH", "inf"},
  };
  if (!puts_over_tcp) settings.emplace_back("TCP_PUT_ENABLE", "n");
  if (options.one_host) settings.emplace_back("NET_DEVICES", "lo");
  std::erase_if(settings, [](const auto& setting) {
    return UsersChoice(setting.first) != nullptr;
  });
  // The other modes either block the worker or are wrong on two rails.
  settings.emplace_back("FENCE_MODE", "ep_based");
  return settings;
}

}  // namespace

absl::StatusOr<std::unique_ptr<UcxContext>> UcxContext::Create(
    const UcxOptions& options) {
  PCOMM_ASSIGN_OR_RETURN(const UcxLibrary ucx,
                         UcxLibrary::Load(options.library));
  auto context = absl::WrapUnique(new UcxContext(ucx));
  const bool always_puts = options.transport == Transport::kUcxPut;
  PCOMM_RETURN_IF_ERROR(context->Init(options, always_puts));
  context->one_sided_ = options.transport != Transport::kUcxChunked &&
                        context->HasOneSidedDevice();
  if (context->one_sided_ && !always_puts) {
    // A link chooses puts before UCX chooses its transport, which is tcp if the
    // two ranks' cards do not reach each other. Puts must work there too.
    ucx.ucp_cleanup(std::exchange(context->context_, nullptr));
    PCOMM_RETURN_IF_ERROR(context->Init(options, /*puts_over_tcp=*/true));
  }
  return context;
}

absl::Status UcxContext::Init(const UcxOptions& options, bool puts_over_tcp) {
  const UcxLibrary& ucx = ucx_;
  ucp_config_t* config = nullptr;
  PCOMM_RETURN_IF_ERROR(
      ucx.Check(ucx.ucp_config_read(nullptr, nullptr, &config),
                "read its UCX_ settings"));
  const absl::Cleanup release = [&] { ucx.ucp_config_release(config); };
  for (const auto& [name, value] : Settings(options, puts_over_tcp)) {
    PCOMM_RETURN_IF_ERROR(ucx.Check(ucx.ucp_config_modify(config, name, value),
                                    absl::StrCat("set ", name)));
  }
  ucp_params_t params = {};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  if (options.transport != Transport::kUcxChunked) {
    params.features |= UCP_FEATURE_RMA;
  }
  return ucx.Check(ucx.ucp_init_version(UCP_API_MAJOR, kOldestUcxMinor, &params,
                                        config, &context_),
                   "start (check UCX_TLS and UCX_NET_DEVICES)");
}

bool UcxContext::HasOneSidedDevice() const {
  // UCX lists its devices only in text, each as " transport/device".
  char* text = nullptr;
  size_t size = 0;
  FILE* const stream = open_memstream(&text, &size);
  if (stream == nullptr) return false;
  ucx_.ucp_context_print_info(context_, stream);
  std::fclose(stream);
  const absl::Cleanup release = [&] { std::free(text); };
  const std::string_view devices(text, size);
  return absl::StrContains(devices, " rc_mlx5/") ||
         absl::StrContains(devices, " rc_verbs/") ||
         absl::StrContains(devices, " dc_mlx5/");
}

std::pair<uint16_t, uint16_t> UcxContext::TcpPortRange() {
  const char* const range = UsersChoice("TCP_PORT_RANGE");
  if (range == nullptr) return {};
  const std::vector<std::string_view> ends = absl::StrSplit(range, '-');
  uint32_t first = 0;
  uint32_t last = 0;
  if (!absl::SimpleAtoi(ends.front(), &first) ||
      !absl::SimpleAtoi(ends.back(), &last) || first > last ||
      last > UINT16_MAX) {
    return {};
  }
  return {static_cast<uint16_t>(first), static_cast<uint16_t>(last)};
}

UcxContext::~UcxContext() {
  if (context_ != nullptr) ucx_.ucp_cleanup(context_);
}

std::string UcxContext::SharedSettings() {
  std::string settings;
  for (const char* name : {"TCP_TX_SEG_SIZE", "TCP_RX_SEG_SIZE"}) {
    const char* const chosen = UsersChoice(name);
    absl::StrAppend(&settings, settings.empty() ? "" : " ", "UCX_", name, "=",
                    absl::AsciiStrToLower(chosen ? chosen : kTcpSegmentSize));
  }
  return settings;
}

bool UcxContext::FenceOrdersPuts() {
  const char* const rails = UsersChoice("MAX_RMA_RAILS");
  return rails == nullptr || std::strcmp(rails, "1") == 0;
}

bool UcxContext::MayShareMemory() {
  // These transports report a peer's failure only on request, and without that
  // no endpoint of pcomm's can use them.
  return UsersChoice("MM_ERROR_HANDLING") != nullptr ||
         UsersChoice("POSIX_ERROR_HANDLING") != nullptr ||
         UsersChoice("SYSV_ERROR_HANDLING") != nullptr;
}

}  // namespace pcomm::internal
