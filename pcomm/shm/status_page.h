// Each rank has a little shared memory that all of its peers on the host map.

#ifndef PCOMM_SHM_STATUS_PAGE_H_
#define PCOMM_SHM_STATUS_PAGE_H_

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "pcomm/base/descriptor.h"
#include "pcomm/carrier/lease.h"
#include "pcomm/shm/shared_file.h"

namespace pcomm::internal {

// Holds a rank's own page.
class StatusPage {
 public:
  static absl::StatusOr<StatusPage> Create();

  const Descriptor& descriptor() const { return file_.descriptor; }

  // The doorbell says that a socket has news, so that a rank which polls needs
  // no system call to learn that nothing has come.
  bool IsRinging() const {
    return SharedWord(file_.mapping.bytes().data())
               .load(std::memory_order_relaxed) != 0;
  }
  void Ring() const;
  void Silence() const;

  // These have the contracts of their namesakes in Carrier.
  Lease StartLease(const std::byte* bytes);
  LeaseState EndLease(const Lease& lease) const;

 private:
  explicit StatusPage(SharedFile file) : file_(std::move(file)) {}

  SharedFile file_;
  uint64_t last_ticket_ = 0;
};

// Holds a peer's page, or nothing.
class PeerStatusPage {
 public:
  // `socket` is connected to the page's owner.
  static absl::StatusOr<PeerStatusPage> Map(const Descriptor& file,
                                            const Descriptor& socket);

  bool empty() const { return mapping_.bytes().empty(); }

  // Both do nothing if the object is empty.
  void Ring() const;
  void ReadLeases(std::span<LeaseRead> reads);

 private:
  bool CopyFromProcess(std::span<const LeaseRead> reads);

  Mapping mapping_;
  pid_t process_ = 0;  // It is 0 if this rank cannot see or may not read it.
};

}  // namespace pcomm::internal

#endif  // PCOMM_SHM_STATUS_PAGE_H_
