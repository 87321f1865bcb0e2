// A context is UCX, loaded and configured for one job and this host's devices.

#ifndef PCOMM_NET_UCX_CONTEXT_H_
#define PCOMM_NET_UCX_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/net/ordering.h"
#include "pcomm/net/ucx_library.h"
#include "pcomm/net/ucx_options.h"
#include "pcomm/net/ucx_settings.h"

namespace pcomm::internal {

class UcxContext {
 public:
  // It leaves RDMA cards out if `ulimit -l` has no room for UCX's own buffers,
  // and fails if nothing else is left.
  static absl::StatusOr<std::unique_ptr<UcxContext>> Create(
      const UcxOptions& options);
  UcxContext(const UcxContext&) = delete;
  UcxContext& operator=(const UcxContext&) = delete;
  ~UcxContext();

  const UcxLibrary& ucx() const { return ucx_; }
  ucp_context_h get() const { return context_; }

  // Returns the lanes that an endpoint may have.
  const std::vector<Lane>& resources() const { return resources_; }

  const OrderingFacts& ordering_facts() const { return ordering_facts_; }

  // Returns whether one of the resources, as an endpoint's only lane, would
  // carry puts.
  bool may_put() const { return may_put_; }

  // It is empty unless this host has cards that were left out.
  const std::string& why_no_cards() const { return why_no_cards_; }

  // These keep pcomm's registrations within what `ulimit -l` leaves beside
  // UCX's own buffers, for which UCX would otherwise try again without end.
  bool ReserveLockedMemory(size_t size);
  void ReturnLockedMemory(size_t size) { locked_memory_left_ += size; }

 private:
  explicit UcxContext(const UcxLibrary& ucx) : ucx_(ucx) {}

  absl::Status Start(const UcxOptions& options);
  absl::Status Init(const UcxOptions& options, const DevicePlan& plan);
  DevicePlan PlanDevices(const UcxOptions& options);
  void ListResources();
  size_t CountCards() const;
  bool HasTcpToOtherHosts() const;

  UcxLibrary ucx_;
  ucp_context_h context_ = nullptr;
  std::vector<Lane> resources_;
  OrderingFacts ordering_facts_;
  bool may_put_ = false;
  std::string why_no_cards_;
  size_t locked_memory_left_ = SIZE_MAX;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_CONTEXT_H_
