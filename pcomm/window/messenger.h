// The messenger speaks the protocol of record.h, in both roles. A watcher reads
// what comes, so a target serves whenever its rank waits for anything.

#ifndef PCOMM_WINDOW_MESSENGER_H_
#define PCOMM_WINDOW_MESSENGER_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/core/group.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/queue.h"
#include "pcomm/core/wait_set.h"
#include "pcomm/core/watcher.h"
#include "pcomm/window/access.h"
#include "pcomm/window/attachments.h"
#include "pcomm/window/guards.h"
#include "pcomm/window/record.h"
#include "pcomm/window/stream.h"

namespace pcomm::window_internal {

// Says how far a flush follows what this rank has issued.
enum class Reached {
  kOrigin,  // Operands are free, and results are there.
  kTarget,  // Also, the target's memory has changed.
  kSilence  // Also, the target has read every record.
};

// All calls are thread-safe. After an error other than OutOfRange, the caller
// must call Fail.
class Messenger {
 public:
  // This rank's part of the window. It must outlive the messenger.
  struct Site {
    GroupState& group;
    Guards& guards;
    const Attachments& attachments;
    std::byte* base;
    FindCombiner find_combiner;
  };

  static absl::StatusOr<std::unique_ptr<Messenger>> Open(const Site& site);

  // With a completion, the access goes out at once. This waits only while very
  // many sends are under way.
  absl::Status Issue(const Access& access,
                     const std::shared_ptr<Completion>& completion,
                     const Deadline& deadline);

  // Without a target it flushes all. Returns OutOfRange, once, if an access has
  // been refused whose completion does not tell.
  absl::Status Flush(std::optional<int> target, Reached reached,
                     const Deadline& deadline);

  absl::Status Lock(int target, LockMode mode, const Deadline& deadline);

  // Sends kUnlock or kComplete, and begins a flush that reaches so far.
  absl::Status EndAccesses(int target, Record::Kind kind, Reached reached,
                           const Deadline& deadline);

  // Sends kPost or kReleased, and does not wait. The latter may be for this
  // rank itself.
  absl::Status Tell(int member, Record::Kind kind);

  // Lets go of the program's memory, and revokes the group.
  void Fail(const absl::Status& cause);

 private:
  static constexpr size_t kShort = 64;

  struct Question {
    Piece result;
    std::shared_ptr<Completion> completion;
  };

  // This is the record that is being read from a peer.
  struct Reading {
    enum Stage { kRecord, kLayout, kOperand, kResult };

    Stage stage = kRecord;
    Record record;
    Piece next;  // The stream fills this in each stage but the first.
    Piece memory;
    bool is_refused = false;
  };

  struct Peer {
    Peer(GroupState& group, int its_rank,
         internal::Handle<internal::WaitSetState>& news)
        : rank(its_rank), stream(group, its_rank, news) {}

    const int rank;
    Reading reading;
    // A short operand and its result lie here, and so need no allocation.
    alignas(std::max_align_t) std::array<std::byte, kShort> short_operand;
    alignas(std::max_align_t) std::array<std::byte, kShort> short_result;

    // This rank is the origin. Waits read the atomic counts without the mutex.
    std::list<Question> questions;
    uint64_t asked = 0;
    uint64_t last_large_get = 0;
    std::atomic<uint64_t> answered = 0;
    std::atomic<bool> awaits_grant = false;
    // These tell of what was issued since the last question.
    bool has_unconfirmed_change = false;
    bool has_unconfirmed_record = false;
    bool is_listed = false;

    // This rank is the target.
    std::optional<LockMode> held;
    bool is_queued = false;
    bool is_owed_a_push = false;

    // This comes last, so that it lets go of the pieces before they are freed.
    Stream stream;
  };

  // Holds the counts that a flush waits for.
  struct Mark {
    Peer* peer;
    uint64_t asked;
    uint64_t started;
  };

  explicit Messenger(const Site& site)
      : site_(site), own_(RankIn(&site.group)), peers_(SizeOf(&site.group)) {}

  absl::Status Await(const Peer& peer, std::string_view what,
                     absl::FunctionRef<bool()> holds, const Deadline& deadline);

  // The watcher runs this. It is in serving.cc, with the target's role.
  void Serve();

  // The rest need the mutex.

  Peer& PeerOf(int rank);
  void FailLocked(const absl::Status& cause);

  absl::Status Write(Peer& peer, Record record);
  absl::Status WriteAccess(Peer& peer, const Access& access,
                           const std::shared_ptr<Completion>& completion);
  void Ask(Peer& peer, Question question);
  absl::StatusOr<Mark> BeginFlush(Peer& peer, Reached reached);
  void EndQuestion(Peer& peer, const absl::Status& status);

  absl::Status ServeNews();
  absl::Status ReadAll(Peer& peer);
  absl::Status OnRecord(Peer& peer);
  absl::Status OnReply(Peer& peer);
  absl::Status OnAccess(Peer& peer);
  absl::Status OnLayout(Peer& peer);
  absl::Status ExpectOperand(Peer& peer, std::shared_ptr<const Layout> layout);
  absl::Status OnOperand(Peer& peer);
  absl::Status Reply(Peer& peer, Record record, const Piece& result = {});
  absl::Status GrantWhatIsDue();

  const Site site_;
  const int own_;

  // A thread that holds this may take the job's lock, but not the reverse.
  std::mutex mutex_;
  absl::Status failure_;
  absl::Status refusal_;
  internal::Handle<internal::WaitSetState> news_;
  internal::Handle<internal::QueueState> batches_;
  std::vector<std::unique_ptr<Peer>> peers_;  // Each is made on first use.
  std::vector<Peer*> listed_;                 // A flush may concern these.
  std::deque<std::pair<Peer*, Guards::Ticket>> lock_queue_;

  // This comes last, so that it stops first.
  internal::Handle<internal::WatcherState> watcher_;
};

}  // namespace pcomm::window_internal

#endif  // PCOMM_WINDOW_MESSENGER_H_
