#include "pcomm/shm/status_page.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/status/status.h"
#include "pcomm/base/local_socket.h"
#include "pcomm/base/status_macros.h"

namespace pcomm::internal {
namespace {

// A process id may pass to another process when its rank dies. So each read
// also fetches this from where the rank has it, and compares.
struct Identity {
  uint64_t address;
  uint64_t nonce;

  bool operator==(const Identity&) const = default;
};

// The doorbell has the first cache line to itself.
constexpr size_t kIdentityOffset = kCacheLine;
constexpr size_t kLeasesOffset = 2 * kCacheLine;
constexpr size_t kStatusPageSize = kLeasesOffset + LeaseTable::kSize;

void RingDoorbellIn(const Mapping& page) {
  // A plain store could be ordered before the write to the socket.
  SharedWord(page.bytes().data()).exchange(1);
}

LeaseTable LeasesIn(const Mapping& page) {
  return LeaseTable(&page.bytes()[kLeasesOffset]);
}

}  // namespace

absl::StatusOr<StatusPage> StatusPage::Create() {
  PCOMM_ASSIGN_OR_RETURN(SharedFile file, SharedFile::Create(kStatusPageSize));
  PCOMM_RETURN_IF_ERROR(file.Commit(0, kStatusPageSize));
  std::byte* const place = &file.mapping.bytes()[kIdentityOffset];
  const Identity identity = {std::bit_cast<uintptr_t>(place), RandomBits()};
  std::memcpy(place, &identity, sizeof identity);
  return StatusPage(std::move(file));
}

void StatusPage::Ring() const { RingDoorbellIn(file_.mapping); }

void StatusPage::Silence() const {
  SharedWord(file_.mapping.bytes().data()).exchange(0);
}

Lease StatusPage::StartLease(const std::byte* bytes) {
  if (!LeasesIn(file_.mapping).Open(++last_ticket_)) return {};
  return {std::bit_cast<uintptr_t>(bytes), last_ticket_};
}

LeaseState StatusPage::EndLease(const Lease& lease) const {
  return LeasesIn(file_.mapping).End(lease.ticket);
}

absl::StatusOr<PeerStatusPage> PeerStatusPage::Map(const Descriptor& file,
                                                   const Descriptor& socket) {
  PeerStatusPage page;
  PCOMM_ASSIGN_OR_RETURN(page.mapping_, Mapping::Of(file));
  if (page.mapping_.bytes().size() < kStatusPageSize) {
    return absl::DataLossError("its status page is too small");
  }
  // The kernel gives the id that the process has in this rank's namespace.
  ucred peer = {};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  page.process_ = peer.pid;
  return page;
}

void PeerStatusPage::Ring() const {
  if (!empty()) RingDoorbellIn(mapping_);
}

void PeerStatusPage::ReadLeases(std::span<LeaseRead> reads) {
  if (process_ != 0)
    LeasesIn(mapping_).Read(reads, [&] { return CopyFromProcess(reads); });
}

bool PeerStatusPage::CopyFromProcess(std::span<const LeaseRead> reads) {
  Identity expected = {};
  Identity found = {};
  std::memcpy(&expected, &mapping_.bytes()[kIdentityOffset], sizeof expected);
  std::array<iovec, 1 + LeaseRead::kMostAtOnce> own;
  std::array<iovec, own.size()> theirs;
  size_t count = 0;
  size_t size = 0;
  const auto add = [&](std::span<std::byte> into, uint64_t address) {
    own[count] = {into.data(), into.size()};
    theirs[count++] = {std::bit_cast<void*>(address), into.size()};
    size += into.size();
  };
  add(std::as_writable_bytes(std::span(&found, 1)), expected.address);
  for (const LeaseRead& read : reads) {
    if (read.is_good) add(read.into, read.lease.address + read.offset);
  }
  const ssize_t copied =
      process_vm_readv(process_, own.data(), count, theirs.data(), count, 0);
  // A fault concerns only these pages, but a refusal is for good.
  if (copied < 0 && errno != EFAULT && errno != ENOMEM) process_ = 0;
  return std::cmp_equal(copied, size) && found == expected;
}

}  // namespace pcomm::internal
