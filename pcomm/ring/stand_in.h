// Memory that looks to a Loan or a Message like a slot of a ring whose gate
// never opens. So one handle serves all, and the fast path tests nothing more.

#ifndef PCOMM_RING_STAND_IN_H_
#define PCOMM_RING_STAND_IN_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

// Tells a stand-in from a ring. With a stride of 0 it leads to the memory's
// start.
inline constexpr uint32_t kStandInSlot = ~uint32_t{0} - 1;

class MessageStandIn : public ReaderPort {
 public:
  // Destroys it. Called without the job's lock.
  virtual void Return() = 0;

 protected:
  ~MessageStandIn() = default;

  void PointAt(std::byte* slot, size_t payload) {
    reader_ = RingReader({.payload = payload}, slot);
  }
};

class LoanStandIn : public WriterPort {
 public:
  // Each ends the loan. Called without the job's lock.
  virtual absl::Status Send(size_t count) = 0;
  virtual void Return() = 0;

 protected:
  ~LoanStandIn() = default;

  void PointAt(std::byte* slot, const RingLayout& like) {
    writer_ =
        RingWriter({.capacity = like.capacity, .payload = like.payload}, slot);
  }
};

}  // namespace pcomm::internal

#endif  // PCOMM_RING_STAND_IN_H_
