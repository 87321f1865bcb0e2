#include "pcomm/core/board.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"
#include "pcomm/board/shared_blocks.h"
#include "pcomm/core/states.h"

namespace pcomm::internal {

// Holds the part of a board that needs the job's lock. As a waitable it is
// ready when the board's last wait would end.
class Board::Backend final : public HandleState,
                             public Waitable,
                             private TrafficCounters::Source {
 public:
  static constexpr std::string_view kName = "Group";

  Backend(const Call& call, const GroupState& group, Board& board,
          std::span<const int> members, std::string_view name, OwnBlock& memory)
      : HandleState{group.runtime},
        engine_(*call),
        group_(*group.record),
        board_(board),
        name_(name),
        memory_(memory),
        mappings_(members.size()) {
    for (const int member : members)
      job_ranks_.push_back(group_->members().JobRankOf(member));
    engine_.peers().telemetry().traffic().List(*this);
  }

  ~Backend() override {
    engine_.peers().telemetry().traffic().Unlist(*this);
    std::vector<OwnBlock*> buffers = {annex_, buffer_};
    std::erase(buffers, nullptr);
    engine_.shared_blocks().Retire(memory_, std::move(buffers));
  }

  int JobRankOf(int rank) const { return job_ranks_[rank]; }

  // Returns OK, or why nothing more can be posted.
  absl::Status CheckGroup() {
    PCOMM_RETURN_IF_ERROR(engine_.status());
    PCOMM_RETURN_IF_ERROR(group_->revocation());
    board_.seen_epoch_ = board_.epoch_->load(std::memory_order_relaxed);
    return absl::OkStatus();
  }

  // Makes the space for such a post, and shows the audience what it lacks.
  absl::Status PreparePost(Audience audience, size_t size) {
    PCOMM_RETURN_IF_ERROR(CheckGroup());
    const Space* const space = board_.SpaceFor(size);
    if (space == &board_.annex_ && annex_ == nullptr) {
      constexpr size_t kSlots = 8;
      PCOMM_ASSIGN_OR_RETURN(annex_, engine_.shared_blocks().NewBuffer(
                                         kSlots * kLargestSmallPost));
      board_.annex_ = {annex_->id, annex_->bytes().data(), kLargestSmallPost,
                       kSlots};
    }
    if (space != nullptr && size > space->slot_size) {
      return absl::InternalError(
          absl::StrCat("a post of ", size, " bytes has no buffer"));
    }
    for (int reader = audience.first; reader < audience.end(); ++reader) {
      Peer& peer = board_.peers_[reader];
      if (!peer.sees_board) PCOMM_RETURN_IF_ERROR(Show(memory_, reader));
      peer.sees_board = true;
      if (space == nullptr) continue;
      PCOMM_RETURN_IF_ERROR(
          Show(space == &board_.annex_ ? *annex_ : *buffer_, reader));
      peer.sees_buffer = space->block;
    }
    return absl::OkStatus();
  }

  absl::Status BorrowBuffer(size_t slot_size, size_t slots) {
    PCOMM_RETURN_IF_ERROR(CheckGroup());
    PCOMM_ASSIGN_OR_RETURN(buffer_,
                           engine_.shared_blocks().Borrow(slot_size * slots));
    board_.buffer_ = {buffer_->id, buffer_->bytes().data(), slot_size, slots};
    return absl::OkStatus();
  }

  void ReturnBuffer() {
    engine_.shared_blocks().GiveBack(*std::exchange(buffer_, nullptr));
    board_.buffer_ = {};
  }

  // These two return whether the wait is over, which it need not be with
  // kDoNotWait.
  absl::StatusOr<bool> AwaitPost(int writer, WaitTimer& timer) {
    awaited_writer_ = writer;
    if (engine_.status().ok()) Contact(writer);
    return Await(timer);
  }
  absl::StatusOr<bool> AwaitReceipts(uint64_t spared, WaitTimer& timer) {
    awaited_writer_.reset();
    spared_ = spared;
    return Await(timer);
  }

  absl::Status AwaitFlush(int rank, const Deadline& deadline) {
    PCOMM_RETURN_IF_ERROR(engine_.status());
    const int peer = JobRankOf(rank);
    PeerTable& peers = engine_.peers();
    if (peers.IsGone(peer)) return absl::OkStatus();
    const uint64_t mark = peers.CarrierTo(peer).Flush(peer, Safety::kOnItsWay);
    return engine_.progress().Await(
        [&] {
          return peers.stopped() || peers.IsGone(peer) ||
                 peers.CarrierTo(peer).IsFlushed(peer, mark);
        },
        [&] { return DescribeWaitFor(rank, "to take its memory"); }, deadline);
  }

  Tracer::Passage PassageOf(int rank, uint64_t post, int reader,
                            size_t bytes) const {
    // A post may have many readers, and each gets an arrow of its own.
    return {name_,
            group_->id(),
            JobRankOf(rank),
            ~group_->id(),
            post * job_ranks_.size() + reader,
            bytes};
  }

  bool Ready() override {
    const absl::StatusOr<bool> is_over = Look();
    return !is_over.ok() || *is_over;
  }

  WaitDescription Describe() override {
    return DescribeWaitFor(AwaitedRank(),
                           awaited_writer_ ? "to do its part" : "to read");
  }

  // A peer's frame wakes the rank, but signals nothing.
  Arming Arm() override {
    const int rank = AwaitedRank();
    if (!awaited_writer_) {
      board_.writer_.receipt_bell(rank).Arm();
    } else if (const BoardReader& board = board_.peers_[rank].board;
               !board.empty()) {
      board.post_bell(board_.own_).Arm();
    }
    engine_.progress().arming_fence().Pass();
    // The wait may have moved on to another rank, whose bell is not armed.
    if (!Ready() &&
        (AwaitedRank() != rank || std::exchange(has_new_board_, false)))
      return Arm();
    return Arming::kMustPoll;
  }

 private:
  struct Mappings {
    std::shared_ptr<RemoteMemory> board;
    std::shared_ptr<RemoteMemory> buffer;
  };

  // The peer's end, and its dropping of the group, are noticed from here on.
  void Contact(int rank) { engine_.groups().Contact(*group_, JobRankOf(rank)); }

  absl::Status Show(OwnBlock& block, int reader) {
    if (reader == board_.own_) return absl::OkStatus();
    Contact(reader);
    PCOMM_RETURN_IF_ERROR(
        engine_.groups().CheckSender(*group_, JobRankOf(reader)));
    PCOMM_ASSIGN_OR_RETURN(const bool is_news, engine_.shared_blocks().Show(
                                                   block, JobRankOf(reader)));
    if (is_news) board_.unflushed_.push_back(reader);
    return absl::OkStatus();
  }

  int AwaitedRank() {
    return awaited_writer_
               ? *awaited_writer_
               : board_.writer_.FindLaggard(spared_).value_or(board_.own_);
  }

  WaitDescription DescribeWaitFor(int rank, std::string_view deed) const {
    return {.what = absl::StrCat("in ", Quoted(name_), " for rank ",
                                 JobRankOf(rank), " ", deed),
            .peers = {JobRankOf(rank)}};
  }

  absl::StatusOr<bool> Await(WaitTimer& timer) {
    absl::Status waited;
    if (timer.deadline().waits()) {
      waited = engine_.progress().Await(*this, timer);
    } else {
      engine_.progress().Check(*this);
    }
    if (waited.ok()) return Look();
    return InContext(
        absl::StrCat("rank ", runtime->rank(), ", waiting ", Describe().what),
        waited);
  }

  // Returns whether the wait is over, or why it never will be.
  absl::StatusOr<bool> Look() {
    // What a peer did before it went is there for good, so that comes second.
    const int rank = AwaitedRank();
    absl::Status hope = CheckGroup();
    if (hope.ok())
      hope = engine_.groups().CheckSender(*group_, JobRankOf(rank));
    if (awaited_writer_) {
      PCOMM_ASSIGN_OR_RETURN(const bool has_post, MapNextPost(rank));
      if (has_post) return true;
    } else if (const std::optional<int> laggard =
                   board_.writer_.FindLaggard(spared_);
               laggard != rank) {
      return laggard ? Look() : true;
    }
    PCOMM_RETURN_IF_ERROR(hope);
    return false;
  }

  // Returns whether the post has come, and the frames that show its memory too.
  absl::StatusOr<bool> MapNextPost(int writer) {
    Peer& peer = board_.peers_[writer];
    const SharedBlocks& blocks = engine_.shared_blocks();
    const int readers = static_cast<int>(job_ranks_.size());
    const auto malformed = [&] {
      return absl::DataLossError(absl::StrCat(
          "the board of rank ", JobRankOf(writer), " is malformed"));
    };
    if (peer.board.empty()) {
      const PeerBlock* const board =
          blocks.FindBoard(JobRankOf(writer), group_->id());
      if (board == nullptr) return false;
      PCOMM_RETURN_IF_ERROR(board->status);
      if (board->bytes.size() != BoardEnd::SizeFor(readers)) return malformed();
      mappings_[writer].board = board->memory;
      peer.board = BoardReader(board->bytes.data(), readers, board_.own_);
      has_new_board_ = true;
    }
    const std::optional<BoardReader::Found> found = peer.board.Peek();
    if (!found || found->length <= BoardEnd::kLongestPayload)
      return found.has_value();
    const Place place = PlaceIn(found->slot);
    const PeerBlock* const buffer =
        blocks.FindBuffer(JobRankOf(writer), place.block);
    if (buffer == nullptr) return false;
    PCOMM_RETURN_IF_ERROR(buffer->status);
    if (!Fits(place, buffer->bytes)) return malformed();
    mappings_[writer].buffer = buffer->memory;
    peer.buffer = buffer->id;
    peer.buffer_bytes = buffer->bytes;
    return true;
  }

  void AppendFlows(std::vector<Flow>& flows) const override {
    const auto counters_of = [](const Tally& tally) {
      const uint64_t bytes = tally.bytes;
      return Counters{tally.posts, bytes, bytes};
    };
    for (size_t rank = 0; rank < job_ranks_.size(); ++rank) {
      const Peer& peer = board_.peers_[rank];
      if (peer.sent.posts + peer.received.posts == 0) continue;
      flows.push_back({.peer = Rank(job_ranks_[rank]),
                       .channel = std::string(name_),
                       .sent = counters_of(peer.sent),
                       .received = counters_of(peer.received)});
    }
  }

  Engine& engine_;
  GroupRef group_;
  Board& board_;
  std::string_view name_;
  std::vector<int> job_ranks_;
  OwnBlock& memory_;
  OwnBlock* annex_ = nullptr;
  OwnBlock* buffer_ = nullptr;
  std::vector<Mappings> mappings_;

  // The wait is for this rank's next post, or else for the receipts of all but
  // the last `spared_` posts.
  std::optional<int> awaited_writer_;
  uint64_t spared_ = 0;
  bool has_new_board_ = false;  // One was mapped since the last arming.
};

absl::StatusOr<std::unique_ptr<Board>> Board::Open(GroupState& group,
                                                   std::span<const int> members,
                                                   std::string_view name) {
  if (std::ssize(members) > BoardEnd::kMostReaders) {
    return absl::InvalidArgumentError(absl::StrCat("a group may have at most ",
                                                   BoardEnd::kMostReaders,
                                                   " ranks on one host"));
  }
  const int readers = static_cast<int>(members.size());
  PCOMM_ENTER(call, &group);
  PCOMM_RETURN_IF_ERROR(call->status());
  PCOMM_ASSIGN_OR_RETURN(OwnBlock* const memory,
                         call->shared_blocks().NewBoard(
                             group.record->id(), BoardEnd::SizeFor(readers)));
  auto board = absl::WrapUnique(new Board());
  board->own_ = static_cast<int>(
      std::ranges::find(members, group.record->members().own_group_rank()) -
      members.begin());
  board->writer_ = BoardWriter(memory->bytes().data(), readers, board->own_);
  board->peers_ = std::vector<Peer>(readers);
  board->epoch_ = &call->shared_blocks().epoch();
  board->has_light_fences_ = group.runtime->platform().has_asymmetric_fences();
  board->traces_ = call->peers().telemetry().tracer() != nullptr;
  board->backend_ = new Backend(call, group, *board, members, name, *memory);
  return board;
}

Board::~Board() { DeleteLocked(backend_); }

WaitTarget Board::blocked_on() const { return {&backend_->runtime, backend_}; }

absl::Status Board::ReserveSlowly(Audience audience, size_t size,
                                  const Deadline& deadline,
                                  BoardPost<std::byte>& post) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(backend_));
  WaitTimer timer(deadline);
  const auto attempt = [&](uint32_t beat) {
    // Each look takes a line of receipts away from its reader, so a writer that
    // has run ahead looks seldom.
    constexpr uint32_t kBeatsPerLook = 8;
    const uint64_t spared = SparedFor(size);
    const bool runs_ahead = !has_buffer() && writer_.unread() > spared;
    if (is_current() &&
        ((runs_ahead && beat % kBeatsPerLook != kBeatsPerLook - 1) ||
         writer_.FindLaggard(spared)))
      return Attempt::kAgain;
    return TryReserve(audience, size, post) ? Attempt::kDone
                                            : Attempt::kNeedsLock;
  };
  if (deadline.waits() && backend_->runtime->progress().Spin(timer, attempt))
    return absl::OkStatus();
  Call call(*backend_->runtime);
  call.KeepQuiet();
  while (true) {
    PCOMM_RETURN_IF_ERROR(backend_->PreparePost(audience, size));
    if (TryReserve(audience, size, post)) return absl::OkStatus();
    PCOMM_ASSIGN_OR_RETURN(const bool has_room,
                           backend_->AwaitReceipts(SparedFor(size), timer));
    if (!has_room) return absl::OkStatus();
  }
}

absl::Status Board::PeekSlowly(int writer, const Deadline& deadline,
                               BoardPost<const std::byte>& post) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(backend_));
  Progress& progress = backend_->runtime->progress();
  if (peeks_ % kHitsPerTick == 0) progress.Tick(/*blocking=*/deadline.waits());
  WaitTimer timer(deadline);
  BoardReader& board = peers_[writer].board;
  const auto attempt = [&](uint32_t /*beat*/) {
    if (!board.Peek())
      return is_current() ? Attempt::kAgain : Attempt::kNeedsLock;
    return TryPeek(writer, post) ? Attempt::kDone : Attempt::kNeedsLock;
  };
  if (deadline.waits() && !board.empty() && progress.Spin(timer, attempt))
    return absl::OkStatus();
  Call call(*backend_->runtime);
  call.KeepQuiet();
  while (!TryPeek(writer, post)) {
    PCOMM_ASSIGN_OR_RETURN(const bool has_post,
                           backend_->AwaitPost(writer, timer));
    if (!has_post) break;
  }
  return absl::OkStatus();
}

absl::Status Board::BorrowBuffer(size_t slot_size, size_t slots) {
  PCOMM_ENTER(call, backend_);
  call.KeepQuiet();
  return backend_->BorrowBuffer(RoundUp(slot_size, kCacheLine), slots);
}

absl::StatusOr<bool> Board::ReturnBuffer(const Deadline& deadline) {
  PCOMM_RETURN_IF_ERROR(CheckHandle(backend_));
  WaitTimer timer(deadline);
  const auto attempt = [&](uint32_t /*beat*/) {
    if (!writer_.FindLaggard(0)) return Attempt::kDone;
    return is_current() ? Attempt::kAgain : Attempt::kNeedsLock;
  };
  if (deadline.waits()) backend_->runtime->progress().Spin(timer, attempt);
  Call call(*backend_->runtime);
  call.KeepQuiet();
  if (writer_.FindLaggard(0)) {
    PCOMM_ASSIGN_OR_RETURN(const bool are_read,
                           backend_->AwaitReceipts(0, timer));
    if (!are_read) return false;
  }
  backend_->ReturnBuffer();
  return true;
}

absl::Status Board::FlushSlowly(const Deadline& deadline) {
  PCOMM_ENTER(call, backend_);
  for (; !unflushed_.empty(); unflushed_.pop_back()) {
    PCOMM_RETURN_IF_ERROR(backend_->AwaitFlush(unflushed_.back(), deadline));
  }
  return absl::OkStatus();
}

void Board::Wake(int rank) {
  Call call(*backend_->runtime);
  call.KeepQuiet();
  call->peers().Send(backend_->JobRankOf(rank), Protocol::kBoard,
                     BoardFrame(BoardBell()));
}

void Board::TraceSend(Audience audience, size_t bytes) {
  const Call call(*backend_->runtime);
  const Telemetry& telemetry = call->peers().telemetry();
  for (int reader = audience.first; reader < audience.end(); ++reader) {
    if (reader == own_) continue;
    telemetry.tracer()->Sent(
        telemetry.Now(),
        backend_->PassageOf(reader, posted() + 1, reader, bytes));
  }
}

void Board::TraceReceive(int writer, size_t bytes) {
  const Call call(*backend_->runtime);
  const Telemetry& telemetry = call->peers().telemetry();
  telemetry.tracer()->Received(
      telemetry.Now(),
      backend_->PassageOf(writer, peers_[writer].board.next(), own_, bytes));
}

}  // namespace pcomm::internal
