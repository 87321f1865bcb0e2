// A configured UCX, and the memory that is registered with it.

#ifndef PCOMM_NET_UCX_CONTEXT_H_
#define PCOMM_NET_UCX_CONTEXT_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "pcomm/carrier/pool.h"
#include "pcomm/net/ucx_library.h"
#include "pcomm/net/ucx_options.h"

namespace pcomm::internal {

class UcxContext {
 public:
  // A UCX_ variable in the environment wins over pcomm's choice of that
  // setting.
  static absl::StatusOr<std::unique_ptr<UcxContext>> Create(
      const UcxOptions& options);
  UcxContext(const UcxContext&) = delete;
  UcxContext& operator=(const UcxContext&) = delete;
  ~UcxContext();

  const UcxLibrary& ucx() const { return ucx_; }
  ucp_context_h get() const { return context_; }

  // The settings on which all ranks must agree, or UCX kills the receiver.
  static std::string SharedSettings();

  // If not, it takes a flush to keep one put behind another.
  static bool FenceOrdersPuts();

 private:
  explicit UcxContext(const UcxLibrary& ucx) : ucx_(ucx) {}

  UcxLibrary ucx_;
  ucp_context_h context_ = nullptr;
};

// Registered memory. Its context must outlive it.
class UcxSegment final : public Segment {
 public:
  // UCX allocates it, which lets every transport reach it without emulation.
  static absl::StatusOr<std::unique_ptr<UcxSegment>> Allocate(
      const UcxContext& context, size_t size);
  // `owner` keeps `bytes` alive.
  static absl::StatusOr<std::unique_ptr<UcxSegment>> Register(
      const UcxContext& context, std::span<std::byte> bytes,
      std::shared_ptr<void> owner);
  UcxSegment(const UcxSegment&) = delete;
  UcxSegment& operator=(const UcxSegment&) = delete;
  ~UcxSegment() override;

  std::span<std::byte> bytes() const override { return bytes_; }
  ucp_mem_h registration() const { return registration_; }

  // What a peer needs to put into it.
  absl::StatusOr<std::string> PackKey() const;

 private:
  explicit UcxSegment(const UcxContext& context) : context_(context) {}

  // Allocates if `address` is null.
  absl::Status Map(void* address, size_t size);

  const UcxContext& context_;
  std::shared_ptr<void> owner_;
  ucp_mem_h registration_ = nullptr;
  std::span<std::byte> bytes_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_NET_UCX_CONTEXT_H_
