#include "pcomm/mpi/check/claim.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <string_view>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/crc/crc32c.h"
#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/check/stack.h"

namespace pcomm::mpi_internal::check {
namespace {

// A receive may have far more room than its message needs, so only the front of
// its buffer is watched.
constexpr size_t kWatchedRoom = 256 << 10;

// Finds the claims of one use that may reach into a range.
struct ClaimIndex {
  absl::btree_set<std::pair<uintptr_t, Claim*>> by_begin;
  absl::btree_multiset<size_t> lengths;
};

// Only a buffer that spans much is worth a system call. One with gaps may lie
// in several mappings.
bool IsPlausible(const Footprint& footprint, const Data& data) {
  constexpr size_t kLargeSpan = 1 << 20;
  const uintptr_t begin = footprint.begin();
  const uintptr_t end = footprint.end();
  if (end - begin < kLargeSpan) return true;
  return data.layout == nullptr
             ? IsMapped(begin, end)
             : IsMapped(begin, begin + 1) && IsMapped(end - 1, end);
}

ClaimIndex& IndexOf(Claim::Use use) {
  static auto* const indexes = new std::array<ClaimIndex, 2>();
  return (*indexes)[use];
}

class ClaimHolder final : public Request {
 public:
  ClaimHolder(Request& inner, Claims claims)
      : Request(inner.comm()), inner_(inner), claims_(std::move(claims)) {}

  internal::WaitTarget wait_target() override { return inner_->wait_target(); }
  absl::Status Cancel() override { return inner_->Cancel(); }

  void Query() override {
    if (!inner_->is_active()) return;
    inner_->Query();
    outcome_.error.Update(inner_->outcome().error);
    if (inner_->is_persistent()) outcome_.error.Update(inner_->Conclude());
  }

 private:
  bool Advance(const Deadline& /*deadline*/) override {
    if (!inner_->Test()) return false;
    outcome_ = inner_->outcome();
    outcome_.error.Update(VerifyAll(std::exchange(claims_, {})));
    return true;
  }

  Ref<Request> inner_;
  Claims claims_;
};

}  // namespace

absl::Status VerifyAll(const Claims& claims) {
  for (const std::shared_ptr<Claim>& claim : claims)
    PCOMM_RETURN_IF_ERROR(claim->Verify());
  return absl::OkStatus();
}

Ref<Request> HoldClaims(Request& inner, Claims claims) {
  return Ref<Request>(*new ClaimHolder(inner, std::move(claims)));
}

void Substitute(MPI_Request& handle, Request& outer) {
  Retire(*Find<Request>(std::exchange(handle, Publish(outer))));
}

absl::Status CheckOnStack(const void* begin, size_t size,
                          absl::FunctionRef<std::string()> line) {
  const auto address = std::bit_cast<uintptr_t>(begin);
  const StackFault fault =
      FaultOnStack(CurrentVisit().return_address, address, address + size);
  if (fault == StackFault::kNone) return absl::OkStatus();
  return ReportError(
      MPI_ERR_BUFFER,
      fault == StackFault::kDead
          ? "a buffer is a variable of a function that has returned"
          : absl::StrCat("a buffer on the stack is smaller than the ", size,
                         " bytes that the call names"),
      {line()});
}

Claim::Claim(const TypedData& buffer, Use use, const Caller& caller)
    : data_(buffer.data),
      signature_(buffer.signature),
      footprint_(data_.address, data_.size, data_.layout),
      use_(use),
      caller_(caller) {}

Claim::~Claim() {
  ClaimIndex& index = IndexOf(use_);
  if (is_listed_ && index.by_begin.erase({footprint_.begin(), this}) > 0)
    index.lengths.erase(
        index.lengths.find(footprint_.end() - footprint_.begin()));
}

absl::StatusOr<std::unique_ptr<Claim>> Claim::TakeShared(
    const TypedData& buffer, Use use, const Caller& caller) {
  const Data& data = buffer.data;
  if (data.size == 0) return nullptr;
  auto claim = absl::WrapUnique(new Claim(buffer, use, caller));
  if (data.layout == nullptr)
    PCOMM_RETURN_IF_ERROR(
        CheckOnStack(data.address, data.size, [&] { return claim->Line(); }));
  if (!IsPlausible(claim->footprint_, data))
    return ReportError(MPI_ERR_BUFFER,
                       "a buffer reaches into memory that is not allocated",
                       {claim->Line()});
  if (use == kWrites && OverlapsItself(buffer))
    return ReportError(
        MPI_ERR_TYPE,
        "the datatype of a receive buffer has elements that overlap",
        {claim->Line()});
  return claim;
}

absl::StatusOr<std::unique_ptr<Claim>> Claim::Take(const TypedData& buffer,
                                                   Use use,
                                                   const Caller& caller) {
  PCOMM_ASSIGN_OR_RETURN(std::unique_ptr<Claim> claim,
                         TakeShared(buffer, use, caller));
  if (claim == nullptr) return claim;
  PCOMM_RETURN_IF_ERROR(claim->CheckRivals(kWrites));
  if (use == kWrites) PCOMM_RETURN_IF_ERROR(claim->CheckRivals(kReads));
  const Footprint& footprint = claim->footprint_;
  IndexOf(use).by_begin.emplace(footprint.begin(), claim.get());
  IndexOf(use).lengths.insert(footprint.end() - footprint.begin());
  claim->is_listed_ = true;
  return claim;
}

void Claim::ForgetAll() { IndexOf(kReads) = IndexOf(kWrites) = {}; }

absl::Status Claim::CheckRivals(Use use) {
  const ClaimIndex& index = IndexOf(use);
  if (index.lengths.empty()) return absl::OkStatus();
  const uintptr_t first =
      footprint_.begin() -
      std::min(footprint_.begin(), *index.lengths.rbegin() - 1);
  for (auto each = index.by_begin.lower_bound({first, nullptr});
       each != index.by_begin.end() && each->first < footprint_.end(); ++each) {
    Claim& rival = *each->second;
    if (!rival.footprint_.Overlaps(footprint_)) continue;
    constexpr std::string_view kHeadline =
        "two buffers that are in use at once overlap";
    if (!IsToleratedBeside(rival))
      return ReportError(MPI_ERR_BUFFER, kHeadline, {rival.Line(), Line()});
    if (!is_shared_ && IsFirstTimeAt(caller_.site))
      ReportWarning(kHeadline, {rival.Line(), Line()});
    is_shared_ = true;
    // That one has met all others already.
    if (std::exchange(rival.is_shared_, true) && use == kWrites) break;
  }
  return absl::OkStatus();
}

// A program that does not care for the data may give one buffer to several
// calls, or one place to several blocks of a collective.
bool Claim::IsToleratedBeside(const Claim& rival) const {
  const bool is_of_same_call = rival.visit_ == visit_ &&
                               rival.caller_.site.offset == caller_.site.offset;
  if (is_of_same_call) return use_ == kWrites && rival.use_ == kWrites;
  return rival.footprint_.begin() == footprint_.begin() &&
         rival.footprint_.end() == footprint_.end();
}

void Claim::Freeze() {
  if (!is_shared_) checksum_ = Checksum();
}

absl::Status Claim::Verify() {
  if (std::exchange(is_verified_, true)) return absl::OkStatus();
  if (data_.layout == nullptr)
    PCOMM_RETURN_IF_ERROR(
        CheckOnStack(data_.address, 1, [&] { return Line(); }));
  if (!checksum_ || is_shared_ || *checksum_ == Checksum())
    return absl::OkStatus();
  return ReportError(
      MPI_ERR_BUFFER, "a buffer was changed before its operation was complete",
      {Line(),
       absl::StrCat(OwnLineFor(CurrentCaller().With("")), " completes it")});
}

uint32_t Claim::Checksum() const {
  size_t left =
      use_ == kWrites ? std::min(data_.size, kWatchedRoom) : data_.size;
  absl::crc32c_t sum{0};
  internal::Cursor cursor(data_.address, data_.size, data_.layout);
  std::array<char, 4096>
      piece;  // NOLINT(cppcoreguidelines-pro-type-member-init): Pack fills it.
  for (size_t size = 0; (size = std::min(left, piece.size())) > 0;
       left -= size) {
    cursor.Pack(std::as_writable_bytes(std::span(piece).first(size)));
    sum = absl::ExtendCrc32c(sum, {piece.data(), size});
  }
  return static_cast<uint32_t>(sum);
}

std::string Claim::Line() const {
  return absl::StrCat(
      OwnLineFor(caller_.With("")), use_ == kReads ? " reads " : " writes ",
      signature_.Words(), " at 0x", absl::Hex(footprint_.begin()));
}

}  // namespace pcomm::mpi_internal::check
