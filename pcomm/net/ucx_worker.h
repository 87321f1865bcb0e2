#ifndef PCOMM_NET_UCX_WORKER_H_
#define PCOMM_NET_UCX_WORKER_H_

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "pcomm/net/inbox.h"
#include "pcomm/net/ucx_context.h"

namespace pcomm::internal {

// Peers connect to the worker. One thread at a time may use it.
class UcxWorker {
 public:
  // Both arguments must outlive it.
  static absl::StatusOr<std::unique_ptr<UcxWorker>> Create(
      const UcxContext& context, Inbox& inbox);
  UcxWorker(const UcxWorker&) = delete;
  UcxWorker& operator=(const UcxWorker&) = delete;
  ~UcxWorker();

  ucp_worker_h get() const { return worker_; }
  const std::string& address() const { return address_; }

  // It is the least over the transports; datagrams allow under 1,000 bytes.
  size_t max_header_size() const { return max_header_size_; }

  // Returns whether anything happened.
  bool Progress() { return ucx_.ucp_worker_progress(worker_) != 0; }

  // Makes descriptor() turn readable at the next event. Returns false if an
  // event is already waiting.
  bool Arm() { return ucx_.ucp_worker_arm(worker_) == UCS_OK; }
  int descriptor() const { return descriptor_; }

 private:
  explicit UcxWorker(const UcxLibrary& ucx) : ucx_(ucx) {}

  const UcxLibrary& ucx_;
  ucp_worker_h worker_ = nullptr;
  std::string address_;
  size_t max_header_size_ = 0;
  int descriptor_ = -1;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_WORKER_H_
