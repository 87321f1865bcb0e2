// A stream carries pieces between this rank and one peer, in order, as tagged
// messages. The reader must know the size of each piece.
//
// Small pieces are copied into a batch, which goes when it is full or pushed. A
// large piece is a message of its own, straight from and to where it lies.

#ifndef PCOMM_WINDOW_STREAM_H_
#define PCOMM_WINDOW_STREAM_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/envelope.h"
#include "pcomm/base/rank.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/receiver.h"
#include "pcomm/core/request.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/window/access.h"
#include "pcomm/window/piece.h"

namespace pcomm::window_internal {

// One thread at a time may use a stream, but for `ended`. No call waits or runs
// a watcher. After an error, only Abandon may be called.
class Stream {
 public:
  static constexpr Tag kBatchTag = Tag(0);
  // A batch is an eager message, so it needs no answer.
  static constexpr size_t kBatchSize = 8 << 10;

  static bool IsLarge(size_t size) { return size > kBatchSize; }

  // `news` gets members under the peer's rank, which are ready when Reap or
  // Read can go on.
  Stream(internal::GroupState& group, int peer,
         internal::Handle<internal::WaitSetState>& news)
      : group_(group), peer_(peer), news_(news) {}

  // Writing.

  // A large piece is in use until its send has ended. `completion` may be null,
  // and otherwise ends when the piece is free.
  absl::Status Write(const Piece& piece,
                     std::shared_ptr<Completion> completion = nullptr);
  absl::Status Push();

  // These count the sends that could not end at once. Reap ends them in order.
  uint64_t started() const { return started_; }
  uint64_t ended() const { return ended_.load(std::memory_order_acquire); }
  absl::Status Reap();

  // Reading.

  // Takes the peer's next message with kBatchTag.
  void Deliver(internal::RawMessage batch);

  // Returns whether the piece is filled. If not, the next call must pass the
  // same.
  absl::StatusOr<bool> Read(const Piece& piece);

  // Lets go of all pieces, and ends their completions with `cause`.
  void Abandon(const absl::Status& cause);

 private:
  struct Sending {
    Piece piece;
    std::vector<std::byte> batch;
    std::shared_ptr<Completion> completion;
    internal::Handle<internal::RequestState> request;
  };

  absl::Status Keep(Sending send);
  absl::Status WatchRequest(internal::RequestState& request);
  absl::StatusOr<bool> ReadLarge(const Piece& piece);

  internal::GroupState& group_;
  const Rank peer_;
  internal::Handle<internal::WaitSetState>& news_;

  std::vector<std::byte> batch_;
  std::list<Sending> sends_;  // Only the first is in `news_`.
  uint64_t started_ = 0;
  std::atomic<uint64_t> ended_ = 0;

  std::list<internal::RawMessage> delivered_;
  size_t read_ = 0;  // So many bytes of the first are read.
  internal::Handle<internal::RequestState> receive_;
};

// Returns the error for something that a peer must not send.
absl::Status BreachError(int peer, const char* what);

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_STREAM_H_
