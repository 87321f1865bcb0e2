#include "pcomm/ring/gate.h"

#include <pthread.h>

#include <bit>
#include <thread>

namespace pcomm::internal {
namespace {

// Putting a thread out costs about as much as this many locked calls.
constexpr int kOffersAfterEviction = 256;

constinit ThreadRecord shared_record;
constinit thread_local bool thread_is_ending = false;

struct RecordHolder {
  ~RecordHolder() {
    this_thread_record = &shared_record;
    thread_is_ending = true;
  }
  std::shared_ptr<ThreadRecord> record;
};

// Returns null while this thread uses the shared record.
std::shared_ptr<ThreadRecord>& OwnRecord() {
  thread_local RecordHolder holder;
  // A forked child must not take up its parent's record again.
  if (this_thread_record == &shared_record) holder.record = nullptr;
  return holder.record;
}

void DisarmChild() {
  this_thread_record = &shared_record;
  fork_depth.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local ThreadRecord* this_thread_record =
    &shared_record;
constinit std::atomic<uint64_t> fork_depth = 0;

uint64_t WatchForks() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, DisarmChild);
  return ForkDepth();
}

void SwapThreadRecord(std::shared_ptr<ThreadRecord>& other) {
  if (thread_is_ending) return;
  std::shared_ptr<ThreadRecord>& record = OwnRecord();
  record.swap(other);
  this_thread_record = record == nullptr ? &shared_record : record.get();
}

void Gate::Offer(Listing listing) {
  if (owner_keepalive_ != nullptr || thread_is_ending) return;
  std::shared_ptr<ThreadRecord>& record = OwnRecord();
  if (record == nullptr) {
    record = std::make_shared<ThreadRecord>();
    this_thread_record = record.get();
  }
  if (candidate_ != record.get()) {
    candidate_ = record.get();
    offers_ = 0;
  }
  if (offers_++ < offers_needed_) return;
  if (listing == Listing::kListed) {
    const int entry = record->next_entry;
    record->next_entry = (entry + 1) % ThreadRecord::kListSize;
    record->list[entry].store(this, std::memory_order_relaxed);
    mark_ = uint64_t{1} << entry;
  }
  owner_keepalive_ = record;
  owner_.store(record.get(), std::memory_order_relaxed);
}

void Gate::Close() {
  if (owner_keepalive_ == nullptr) return;
  const std::shared_ptr<ThreadRecord> record = std::move(owner_keepalive_);
  owner_.store(nullptr, std::memory_order_relaxed);
  if (mark_ != 0) {
    // A later gate may have taken the entry, and then keeps it.
    Gate* listed = this;
    record->list[std::countr_zero(mark_)].compare_exchange_strong(listed,
                                                                  nullptr);
  }
  if (record.get() != this_thread_record) {
    HeavyFence();
    while (record->inside.load(std::memory_order_acquire) == this) {
      std::this_thread::yield();
    }
    offers_needed_ = kOffersAfterEviction;
  }
  mark_ = 0;
  offers_ = 0;
}

}  // namespace pcomm::internal
