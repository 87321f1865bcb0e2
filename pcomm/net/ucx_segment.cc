#include "pcomm/net/ucx_segment.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/assertion.h"
#include "pcomm/base/errors.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/base/system_limits.h"
#include "pcomm/net/ucx_settings.h"

namespace pcomm::internal {
namespace {

// UCX registers all memory for writing, and logs an error if that fails. A
// kernel that cannot tell refuses even the empty range.
bool IsReadOnly(std::span<std::byte> bytes) {
  const size_t before = std::bit_cast<uintptr_t>(bytes.data()) %
                        static_cast<size_t>(getpagesize());
  return !PopulatePages({bytes.data() - before, bytes.size() + before}) &&
         PopulatePages({});
}

}  // namespace

bool UcxSegment::ArePinned(UcxContext& context) {
  if (UcxMayShareMemory() || context.ordering_facts().has_cards) return true;
  // No call of UCX tells, but pinning a fresh page makes it resident.
  const absl::StatusOr<std::unique_ptr<UcxSegment>> sample =
      Allocate(context, /*size=*/1, /*pinned=*/true);
  unsigned char resident = 0;
  return !sample.ok() || mincore((*sample)->bytes_.data(), 1, &resident) != 0 ||
         (resident & 1) != 0;
}

absl::StatusOr<std::unique_ptr<UcxSegment>> UcxSegment::Allocate(
    UcxContext& context, size_t size, bool pinned) {
  if (UcxMayShareMemory()) return AllocateByUcx(context, size);
  void* const address =
      mmap(nullptr, size, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    return SystemError(absl::StrCat("map ", size, " bytes"));
  }
  auto segment = absl::WrapUnique(new UcxSegment(
      context, {static_cast<std::byte*>(address), size},
      {address, [size](void* start) { munmap(start, size); }}, pinned));
  segment->advice_ = HugePageAdvice(segment->bytes_);
  // Pinning would commit a large segment in one long call, so it waits for the
  // first transfer, when the pages are there.
  if (!pinned || size <= Pool::kStep) segment->Register();
  return segment;
}

// UCX's shared memory transports reach only memory that UCX has allocated.
absl::StatusOr<std::unique_ptr<UcxSegment>> UcxSegment::AllocateByUcx(
    UcxContext& context, size_t size) {
  PCOMM_RETURN_IF_ERROR(CheckMemoryHeadroom(size));
  auto segment =
      absl::WrapUnique(new UcxSegment(context, {}, nullptr, /*pinned=*/true));
  PCOMM_RETURN_IF_ERROR(segment->Map(nullptr, size));
  const UcxLibrary& ucx = context.ucx();
  ucp_mem_attr_t attributes = {};
  attributes.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS;
  PCOMM_RETURN_IF_ERROR(ucx.Check(
      ucx.ucp_mem_query(segment->registration_, &attributes), "find memory"));
  segment->bytes_ = {static_cast<std::byte*>(attributes.address), size};
  std::memset(attributes.address, 0, size);
  return segment;
}

absl::StatusOr<std::unique_ptr<UcxSegment>> UcxSegment::Adopt(
    UcxContext& context, std::span<std::byte> bytes,
    std::shared_ptr<void> owner) {
  if (owner == nullptr && IsReadOnly(bytes)) {
    return absl::FailedPreconditionError(
        "read-only memory cannot be registered");
  }
  auto segment = absl::WrapUnique(
      new UcxSegment(context, bytes, std::move(owner), /*pinned=*/true));
  if (segment->Register() == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot register ", bytes.size(), " bytes; check `ulimit -l`"));
  }
  return segment;
}

absl::Status UcxSegment::CheckHeadroom(size_t size) const {
  return owner_ == nullptr ? absl::OkStatus() : CheckMemoryHeadroom(size);
}

absl::Status UcxSegment::Commit(size_t offset, size_t size) const {
  // On an old kernel, the pages come when they are first touched.
  if (owner_ == nullptr || PopulatePages(bytes_.subspan(offset, size)) ||
      errno != ENOMEM) {
    return absl::OkStatus();
  }
  return SystemError(absl::StrCat("commit ", size, " bytes"));
}

void UcxSegment::Release(size_t offset, size_t size) {
  if (owner_ == nullptr) return;
  if (pinned_) Deregister();
  advice_.Withdraw();
  if (madvise(bytes_.data() + offset, size, MADV_DONTNEED) != 0) {
    Segment::Release(offset, size);
  }
}

ucp_mem_h UcxSegment::Register() {
  if (registration_ != nullptr || refused_) return registration_;
  // Memory from elsewhere may straddle a page at each end.
  const size_t size = bytes_.size() + 2 * static_cast<size_t>(getpagesize());
  if (!context_.ReserveLockedMemory(size)) return nullptr;
  refused_ = !Map(bytes_.data(), bytes_.size()).ok();
  if (refused_) {
    context_.ReturnLockedMemory(size);
  } else {
    locked_size_ = size;
  }
  return registration_;
}

absl::Status UcxSegment::Map(void* address, size_t size) {
  const UcxLibrary& ucx = context_.ucx();
  ucp_mem_map_params_t params = {};
  params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                      UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS;
  params.address = address;
  params.length = size;
  if (address == nullptr) params.flags = UCP_MEM_MAP_ALLOCATE;
  ucp_mem_h registration = nullptr;
  const absl::Status mapped =
      ucx.Check(ucx.ucp_mem_map(context_.get(), &params, &registration),
                absl::StrCat("register ", size, " bytes (check `ulimit -l`)"));
  if (!mapped.ok()) return absl::ResourceExhaustedError(mapped.message());
  registration_ = registration;
  return absl::OkStatus();
}

void UcxSegment::Deregister() {
  if (registration_ == nullptr) return;
  context_.ucx().ucp_mem_unmap(context_.get(),
                               std::exchange(registration_, nullptr));
  context_.ReturnLockedMemory(std::exchange(locked_size_, 0));
}

absl::StatusOr<std::string> UcxSegment::PackKey() {
  PCOMM_ASSERT(registration_ != nullptr);
  const UcxLibrary& ucx = context_.ucx();
  void* packed = nullptr;
  size_t size = 0;
  PCOMM_RETURN_IF_ERROR(ucx.Check(
      ucx.ucp_rkey_pack(context_.get(), registration_, &packed, &size),
      "pack a key"));
  std::string key(static_cast<const char*>(packed), size);
  ucx.ucp_rkey_buffer_release(packed);
  return key;
}

}  // namespace pcomm::internal
