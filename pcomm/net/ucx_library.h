// UCX is loaded when a job first needs it. Linking it instead would patch
// munmap and install signal handlers in every program, and need UCX on every
// machine.

#ifndef PCOMM_NET_UCX_LIBRARY_H_
#define PCOMM_NET_UCX_LIBRARY_H_

#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace pcomm::internal {

inline constexpr unsigned kOldestUcxMinor = 19;

#define PCOMM_UCX_FUNCTIONS(X)      \
  X(ucp_am_send_nbx)                \
  X(ucp_cleanup)                    \
  X(ucp_config_modify)              \
  X(ucp_config_read)                \
  X(ucp_config_release)             \
  X(ucp_context_print_info)         \
  X(ucp_ep_close_nbx)               \
  X(ucp_ep_create)                  \
  X(ucp_ep_flush_nbx)               \
  X(ucp_ep_query)                   \
  X(ucp_ep_rkey_unpack)             \
  X(ucp_get_nbx)                    \
  X(ucp_get_version)                \
  X(ucp_init_version)               \
  X(ucp_mem_map)                    \
  X(ucp_mem_query)                  \
  X(ucp_mem_unmap)                  \
  X(ucp_put_nbx)                    \
  X(ucp_request_check_status)       \
  X(ucp_request_free)               \
  X(ucp_request_query)              \
  X(ucp_rkey_buffer_release)        \
  X(ucp_rkey_destroy)               \
  X(ucp_rkey_pack)                  \
  X(ucp_worker_arm)                 \
  X(ucp_worker_create)              \
  X(ucp_worker_destroy)             \
  X(ucp_worker_fence)               \
  X(ucp_worker_get_efd)             \
  X(ucp_worker_progress)            \
  X(ucp_worker_query)               \
  X(ucp_worker_release_address)     \
  X(ucp_worker_set_am_recv_handler) \
  X(ucs_log_push_handler)           \
  X(ucs_status_string)

struct UcxLibrary {
  // `file` is a path, or a name for the dynamic loader to find. The library is
  // never unloaded.
  static absl::StatusOr<UcxLibrary> Load(const std::string& file);

  // Returns OK, or the failure of an attempt to `action`.
  absl::Status Check(ucs_status_t status, std::string_view action) const;

  std::pair<unsigned, unsigned> version;  // These are its major and minor.

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define PCOMM_DECLARE(name) decltype(&::name) name = nullptr;
  PCOMM_UCX_FUNCTIONS(PCOMM_DECLARE)
#undef PCOMM_DECLARE
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_LIBRARY_H_
