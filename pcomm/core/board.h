// A Board is one rank's end of the memory that a group's members on one host
// share: it posts on its own board, and reads the others'. ring/board.h has the
// layout, and board/shared_blocks.h the memory's life. Ranks are local ranks,
// which count the members on this host.
//
// One thread at a time may use a Board. The inline calls take no lock unless
// they have to wait, or are the first to need a peer or a block. A call that
// gives a null post would have had to wait, for what `blocked_on` names.

#ifndef PCOMM_CORE_BOARD_H_
#define PCOMM_CORE_BOARD_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/base/fence.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/core/handle.h"
#include "pcomm/progress/deadline.h"
#include "pcomm/ring/board.h"
#include "pcomm/ring/gate.h"
#include "pcomm/ring/port.h"

namespace pcomm::internal {

template <typename Byte>
struct BoardPost {
  Byte* header = nullptr;  // It has BoardEnd::kHeaderSize bytes.
  std::span<Byte> payload;
};

class Board {
 public:
  // A longer post needs a buffer.
  static constexpr size_t kLargestSmallPost = 4608;

  // `members` lists the group ranks on this host. `name` must outlive the
  // board, and stands for it in counters, traces and errors.
  static absl::StatusOr<std::unique_ptr<Board>> Open(
      GroupState& group, std::span<const int> members, std::string_view name);
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board();

  // Posting.

  // Gives the next post, with a payload of `size` bytes.
  absl::Status Reserve(Audience audience, size_t size, const Deadline& deadline,
                       BoardPost<std::byte>& post) {
    if (ABSL_PREDICT_FALSE(!TryReserve(audience, size, post)))
      return ReserveSlowly(audience, size, deadline, post);
    return absl::OkStatus();
  }

  // Sends what Reserve gave for the same arguments. The counters get `bytes`.
  void Publish(Audience audience, size_t size, size_t bytes) {
    if (ABSL_PREDICT_FALSE(traces_)) TraceSend(audience, bytes);
    writer_.Post(audience, size <= BoardEnd::kLongestPayload
                               ? size
                               : BoardEnd::kElsewhere);
    if (size > BoardEnd::kLongestPayload && size <= kLargestSmallPost &&
        !has_buffer())
      ClaimAnnex(size);
    FenceBeforeBell();
    for (int reader = audience.first; reader < audience.end(); ++reader) {
      if (reader == own_) continue;
      peers_[reader].sent.Count(bytes);
      if (ABSL_PREDICT_FALSE(writer_.post_bell(reader).Answer())) Wake(reader);
    }
  }

  uint64_t posted() const { return writer_.posted(); }
  void AssumeRead(uint64_t posted) { writer_.AssumeRead(posted); }

  // Borrows a buffer from those that all groups share. It has room for `slots`
  // posts of `slot_size` bytes, and `slots` is a power of two from 2 to kDepth.
  absl::Status BorrowBuffer(size_t slot_size, size_t slots);

  // Gives that buffer back once all posts are read, and returns whether it has.
  bool has_buffer() const { return buffer_.slots > 0; }
  absl::StatusOr<bool> ReturnBuffer(const Deadline& deadline);

  // Returns once all posts can be read without this rank's help.
  absl::Status Flush(const Deadline& deadline) {
    return unflushed_.empty() ? absl::OkStatus() : FlushSlowly(deadline);
  }

  // Reading.

  // Gives the next post of `writer` for this rank, and the same until Release.
  absl::Status Peek(int writer, const Deadline& deadline,
                    BoardPost<const std::byte>& post) {
    if (ABSL_PREDICT_FALSE(++peeks_ % kHitsPerTick == 0) ||
        !TryPeek(writer, post)) {
      return PeekSlowly(writer, deadline, post);
    }
    return absl::OkStatus();
  }

  void Release(int writer, size_t bytes) {
    Peer& peer = peers_[writer];
    if (ABSL_PREDICT_FALSE(traces_)) TraceReceive(writer, bytes);
    peer.board.Release();
    peer.received.Count(bytes);
    FenceBeforeBell();
    if (ABSL_PREDICT_FALSE(peer.board.receipt_bell(own_).Answer()))
      Wake(writer);
  }

  WaitTarget blocked_on() const;

 private:
  class Backend;

  // Another thread may read a tally.
  struct Tally {
    void Count(size_t more) {
      posts.store(posts.load(std::memory_order_relaxed) + 1,
                  std::memory_order_relaxed);
      bytes.store(bytes.load(std::memory_order_relaxed) + more,
                  std::memory_order_relaxed);
    }

    std::atomic<uint64_t> posts = 0;
    std::atomic<uint64_t> bytes = 0;
  };

  struct Peer {
    BoardReader board;  // It is empty until the peer has shown it.

    // This is the peer's buffer that was read last.
    uint64_t buffer = 0;
    std::span<const std::byte> buffer_bytes;

    bool sees_board = false;
    uint64_t sees_buffer = 0;  // It was shown this buffer of this rank's last.
    Tally sent;
    Tally received;
  };

  // Holds the payloads that do not fit a slot.
  struct Space {
    uint64_t block = 0;
    std::byte* data = nullptr;
    size_t slot_size = 0;
    size_t slots = 0;
  };

  // A post has this in place of such a payload.
  struct Place {
    uint64_t block;
    uint64_t offset;
    uint64_t size;
  };

  Board() = default;

  bool is_current() const {
    return epoch_->load(std::memory_order_relaxed) == seen_epoch_ &&
           ForkDepth() == fork_depth_;
  }

  void FenceBeforeBell() const {
    has_light_fences_ ? LightFence() : FullFence();
  }

  // Returns null for a payload that fits a slot.
  const Space* SpaceFor(size_t size) const {
    if (size <= BoardEnd::kLongestPayload) return nullptr;
    return size <= buffer_.slot_size ? &buffer_ : &annex_;
  }

  // Returns how many of the last posts may be unread when the next is written.
  uint64_t SparedFor(size_t size) const {
    const Space* const space = SpaceFor(size);
    // The annex has no slots until the first post needs it.
    return (space == nullptr || space->slots == 0 ? BoardEnd::kDepth
                                                  : space->slots) -
           1;
  }

  bool TryReserve(Audience audience, size_t size, BoardPost<std::byte>& post) {
    const Space* const space = SpaceFor(size);
    if (!is_current() || (space != nullptr && size > space->slot_size))
      return false;
    for (int reader = audience.first; reader < audience.end(); ++reader) {
      const Peer& peer = peers_[reader];
      if (!peer.sees_board ||
          (space != nullptr && peer.sees_buffer != space->block))
        return false;
    }
    if (writer_.FindLaggard(SparedFor(size))) return false;
    std::byte* const slot = writer_.next_slot();
    post = {slot + BoardEnd::kHeaderOffset, {slot + kCacheLine, size}};
    if (space == nullptr) return true;
    const Place place = {
        space->block, (posted() & (space->slots - 1)) * space->slot_size, size};
    std::memcpy(post.payload.data(), &place, sizeof place);
    post.payload = {space->data + place.offset, size};
    return true;
  }

  // Takes the lines of the next post from the readers' caches, on the guess
  // that it will be like the last.
  void ClaimAnnex(size_t size) const {
    if (writer_.unread() >= annex_.slots) return;
    std::byte* const next =
        annex_.data + (posted() & (annex_.slots - 1)) * annex_.slot_size;
    for (size_t at = 0; at < size; at += kCacheLine)
      PrefetchForWriting(next + at);
  }

  // Fails also for a post that is malformed, or whose buffer is not at hand.
  bool TryPeek(int writer, BoardPost<const std::byte>& post) {
    Peer& peer = peers_[writer];
    if (peer.board.empty() || ForkDepth() != fork_depth_) return false;
    const std::optional<BoardReader::Found> found = peer.board.Peek();
    if (!found) return false;
    std::span payload(found->slot + kCacheLine, found->length);
    if (found->length > BoardEnd::kLongestPayload) {
      const Place place = PlaceIn(found->slot);
      if (place.block != peer.buffer || !Fits(place, peer.buffer_bytes))
        return false;
      payload = peer.buffer_bytes.subspan(place.offset, place.size);
    }
    post = {found->slot + BoardEnd::kHeaderOffset, payload};
    return true;
  }

  static Place PlaceIn(const std::byte* slot) {
    Place place = {};
    std::memcpy(&place, slot + kCacheLine, sizeof place);
    return place;
  }
  static bool Fits(const Place& place, std::span<const std::byte> block) {
    return place.offset % kCacheLine == 0 && place.offset <= block.size() &&
           place.size <= block.size() - place.offset;
  }

  [[gnu::noinline]] absl::Status ReserveSlowly(Audience audience, size_t size,
                                               const Deadline& deadline,
                                               BoardPost<std::byte>& post);
  [[gnu::noinline]] absl::Status PeekSlowly(int writer,
                                            const Deadline& deadline,
                                            BoardPost<const std::byte>& post);
  absl::Status FlushSlowly(const Deadline& deadline);
  void Wake(int rank);
  void TraceSend(Audience audience, size_t bytes);
  void TraceReceive(int writer, size_t bytes);

  int own_ = 0;
  BoardWriter writer_;
  std::vector<Peer> peers_;
  Space annex_;   // It is the board's own, for small posts, from the first on.
  Space buffer_;  // It is borrowed.
  std::vector<int> unflushed_;
  uint64_t peeks_ = 0;

  const std::atomic<uint64_t>* epoch_ = nullptr;
  uint64_t seen_epoch_ = 0;
  uint64_t fork_depth_ = ForkDepth();
  bool has_light_fences_ = false;
  bool traces_ = false;

  Backend* backend_ = nullptr;  // It is deleted under the job's lock.
};

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_BOARD_H_
