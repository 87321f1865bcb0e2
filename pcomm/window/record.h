// This file lists what travels through the stream between two members of a
// window that do not share their parts. Each reads the other's records in
// order, and finishes one before it begins the next.
//
//   origin                                  target
//   kAccess, layout, operand  ---------->   checks and applies it
//                             <----------   kAnswer, result; if it fetches
//                             <----------   or kRefusal, if it is out of range
//   kFlush                    ---------->
//                             <----------   kAnswer, with no result
//   kLock                     ---------->   takes a ticket for the origin
//                             <----------   kGrant, once that is due
//   kUnlock                   ---------->
//                             <----------   kPost
//   kComplete                 ---------->
//
// So any answer confirms all records before its question. A large get's result
// is sent straight from the window, and so the origin waits for it before it
// sends kUnlock or kComplete.
//
// A neighbour that releases the lock by itself sends kReleased, if the target
// holds tickets for others.

#ifndef PCOMM_WINDOW_RECORD_H_
#define PCOMM_WINDOW_RECORD_H_

#include <cstdint>

#include "pcomm/window/access.h"
#include "pcomm/window/guards.h"

namespace pcomm::window_internal {

// A record has no padding. As it comes from a peer, each member may hold any
// value.
struct Record {
  enum Kind : uint8_t {
    kAccess,
    kFlush,
    kAnswer,
    kRefusal,  // It repeats the access's record.
    kLock,
    kGrant,
    kUnlock,
    kReleased,
    kPost,
    kComplete,
  };

  Kind kind = kAccess;
  LockMode mode = LockMode::kShared;
  Action action = Action::kPut;
  uint8_t fetches = 0;
  uint32_t combiner = 0;
  int64_t offset = 0;
  uint64_t size = 0;
  uint64_t layout_size = 0;  // It is 0 if the place's bytes lie in a row.
};
static_assert(sizeof(Record) == 32);

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_RECORD_H_
