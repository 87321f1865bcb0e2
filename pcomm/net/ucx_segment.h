// A UCX segment is memory that is registered with UCX.
//
// An RDMA card pins the pages that are registered with it, and would go on
// using them after the process had given them up. Such a segment is therefore
// released only as a whole. Registering with tcp pins nothing.

#ifndef PCOMM_NET_UCX_SEGMENT_H_
#define PCOMM_NET_UCX_SEGMENT_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/memory/pages.h"
#include "pcomm/memory/pool.h"
#include "pcomm/net/ucx_context.h"

namespace pcomm::internal {

// The context must outlive the segment.
class UcxSegment final : public Segment {
 public:
  // Finds out whether the segments of `context` must count as pinned.
  static bool ArePinned(UcxContext& context);

  static absl::StatusOr<std::unique_ptr<UcxSegment>> Allocate(
      UcxContext& context, size_t size, bool pinned);
  // This has the contract of Carrier::Adopt.
  static absl::StatusOr<std::unique_ptr<UcxSegment>> Adopt(
      UcxContext& context, std::span<std::byte> bytes,
      std::shared_ptr<void> owner);
  UcxSegment(const UcxSegment&) = delete;
  UcxSegment& operator=(const UcxSegment&) = delete;
  ~UcxSegment() override { Deregister(); }

  std::span<std::byte> bytes() const override { return bytes_; }
  absl::Status CheckHeadroom(size_t size) const override;
  absl::Status Commit(size_t offset, size_t size) const override;
  void Release(size_t offset, size_t size) override;
  bool pinned() const override { return pinned_; }

  // Registers the segment, unless that has been done. Returns null if there is
  // no locked memory for it; its bytes can then still travel in chunks.
  ucp_mem_h Register();

  // Returns what a peer needs to put into the segment, which is registered.
  absl::StatusOr<std::string> PackKey();

 private:
  UcxSegment(UcxContext& context, std::span<std::byte> bytes,
             std::shared_ptr<void> owner, bool pinned)
      : context_(context),
        owner_(std::move(owner)),
        bytes_(bytes),
        pinned_(pinned) {}

  static absl::StatusOr<std::unique_ptr<UcxSegment>> AllocateByUcx(
      UcxContext& context, size_t size);

  // UCX allocates the memory if `address` is null.
  absl::Status Map(void* address, size_t size);
  void Deregister();

  UcxContext& context_;
  // It is null if UCX allocated the memory, or a caller has lent it.
  std::shared_ptr<void> owner_;
  std::span<std::byte> bytes_;
  bool pinned_;
  HugePageAdvice advice_{std::span<std::byte>()};
  ucp_mem_h registration_ = nullptr;
  size_t locked_size_ = 0;  // This much is reserved in the context.
  bool refused_ = false;    // UCX logs an error for each attempt.
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_SEGMENT_H_
