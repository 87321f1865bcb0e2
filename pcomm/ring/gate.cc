#include "pcomm/ring/gate.h"

#include <pthread.h>

#include <bit>
#include <thread>

namespace pcomm::internal {
namespace {

// Putting a thread out costs about as much as this many locked calls.
constexpr int kOffersAfterEviction = 256;

constinit Seat shared_seat;
constinit thread_local bool thread_is_ending = false;

struct OwnSeat {
  ~OwnSeat() {
    this_seat = &shared_seat;
    thread_is_ending = true;
  }
  std::shared_ptr<Seat> seat;
};

const std::shared_ptr<Seat>& TakeOwnSeat() {
  thread_local OwnSeat own;
  if (this_seat == &shared_seat) {
    own.seat = std::make_shared<Seat>();
    this_seat = own.seat.get();
  }
  return own.seat;
}

void DisarmChild() {
  this_seat = &shared_seat;
  fork_depth.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

constinit thread_local Seat* this_seat = &shared_seat;
constinit std::atomic<uint64_t> fork_depth = 0;

uint64_t WatchForks() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, DisarmChild);
  return ForkDepth();
}

void Gate::Offer(Listing listing) {
  if (owner_keepalive_ != nullptr || thread_is_ending) return;
  const std::shared_ptr<Seat>& seat = TakeOwnSeat();
  if (candidate_ != seat.get()) {
    candidate_ = seat.get();
    offers_ = 0;
  }
  if (offers_++ < offers_needed_) return;
  if (listing == Listing::kListed) {
    const int place = seat->next_place;
    seat->next_place = (place + 1) % Seat::kListSize;
    seat->list[place].store(this, std::memory_order_relaxed);
    mark_ = uint64_t{1} << place;
  }
  owner_keepalive_ = seat;
  owner_.store(seat.get(), std::memory_order_relaxed);
}

void Gate::Close() {
  if (owner_keepalive_ == nullptr) return;
  const std::shared_ptr<Seat> seat = std::move(owner_keepalive_);
  owner_.store(nullptr, std::memory_order_relaxed);
  if (mark_ != 0) {
    Gate* listed = this;  // Unless a later gate took the place.
    seat->list[std::countr_zero(mark_)].compare_exchange_strong(listed,
                                                                nullptr);
  }
  if (seat.get() != this_seat) {
    HeavyFence();
    while (seat->inside.load(std::memory_order_acquire) == this) {
      std::this_thread::yield();
    }
    offers_needed_ = kOffersAfterEviction;
  }
  mark_ = 0;
  offers_ = 0;
}

}  // namespace pcomm::internal
