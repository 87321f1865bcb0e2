// A rank has a board for each group, and buffers for the posts that do not fit
// there. It shows such a block to a peer before the first post that needs it.
//
//   owner                         peer
//   BlockShown      ---------->   maps it
//   BlockWithdrawn  ---------->   unmaps a buffer, all of whose posts are read
//                   <----------   BoardReleased, once it has dropped the group
//
// A board may hold unread posts after its owner has dropped the group. So it
// stays, with the buffers that it had, until every peer has released it.
// Between two collectives a buffer belongs to no group, and lies on the shelf.

#ifndef PCOMM_BOARD_SHARED_BLOCKS_H_
#define PCOMM_BOARD_SHARED_BLOCKS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "pcomm/carrier/carrier.h"
#include "pcomm/memory/budget.h"
#include "pcomm/memory/storage.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/peer/peer_table.h"

namespace pcomm::internal {

struct BlockShown {
  uint64_t block = 0;
  uint8_t is_board = 0;
  uint64_t group = 0;  // Only a board has one.
  uint64_t size = 0;
  std::string key = {};
  static auto Fields(auto& s) {
    return std::tie(s.block, s.is_board, s.group, s.size, s.key);
  }
};

struct BlockWithdrawn {
  uint64_t block = 0;
  static auto Fields(auto& s) { return std::tie(s.block); }
};

struct BoardReleased {
  uint64_t block = 0;
  static auto Fields(auto& s) { return std::tie(s.block); }
};

// Wakes a rank that has armed a bell on a board.
struct BoardBell {
  static auto Fields(auto& /*s*/) { return std::tie(); }
};

using BoardFrame =
    std::variant<BlockShown, BlockWithdrawn, BoardReleased, BoardBell>;

struct OwnBlock {
  std::span<std::byte> bytes() const { return storage->bytes(); }

  uint64_t id = 0;
  std::shared_ptr<Storage> storage;
  std::optional<uint64_t> group = std::nullopt;  // Only a board has one.
  absl::btree_set<int> viewers = {};
};

// Keeps a peer's block mapped.
struct PeerBlock {
  uint64_t id = 0;
  std::span<std::byte> bytes = {};
  std::shared_ptr<RemoteMemory> memory = nullptr;
  absl::Status status = {};  // It says why the block could not be mapped.
};

// All calls need the job's lock, but for `epoch`.
class SharedBlocks {
 public:
  SharedBlocks(PeerTable& peers, GroupTable& groups, Budget& budget);
  SharedBlocks(const SharedBlocks&) = delete;
  SharedBlocks& operator=(const SharedBlocks&) = delete;
  ~SharedBlocks();

  // This rank's blocks. Each stays where it is until it is given back.

  absl::StatusOr<OwnBlock*> NewBoard(uint64_t group, size_t size);
  absl::StatusOr<OwnBlock*> NewBuffer(size_t size);

  // Takes a buffer of at least that size off the shelf, or else makes one.
  absl::StatusOr<OwnBlock*> Borrow(size_t size);
  void GiveBack(OwnBlock& buffer) { shelf_.push_back(&buffer); }
  size_t CountShelvedBytes() const;

  // Frees a board and its `buffers`, as soon as no peer can read them.
  void Retire(OwnBlock& board, std::vector<OwnBlock*> buffers);

  // Returns whether the peer had not been shown the block before.
  absl::StatusOr<bool> Show(OwnBlock& block, int peer);

  // The peers' blocks. Both return null until the block has been shown.
  const PeerBlock* FindBoard(int peer, uint64_t group) const;
  const PeerBlock* FindBuffer(int peer, uint64_t block) const;

  // Events.

  void On(int peer, const BoardFrame& frame);
  void OnLost(int peer);
  void OnDropped(uint64_t group);

  // The epoch changes whenever a wait on a board may have become hopeless.
  const std::atomic<uint64_t>& epoch() const { return epoch_; }
  void ChangeEpoch() { ++epoch_; }

 private:
  void On(int peer, const BlockShown& shown);
  void On(int peer, const BlockWithdrawn& withdrawn);
  void On(int peer, const BoardReleased& released);
  void On(int /*peer*/, const BoardBell& /*bell*/) {}

  void ClearShelf();
  void Free(OwnBlock& block);
  void FreeIfReleased(uint64_t board);
  void ForgetIfGone(int peer);

  PeerTable& peers_;
  GroupTable& groups_;
  Budget& budget_;
  Budget::Reclaimer reclaimer_;
  std::atomic<uint64_t> epoch_ = 1;

  uint64_t last_id_ = 0;
  std::map<uint64_t, OwnBlock> own_;
  std::vector<OwnBlock*> shelf_;
  // These boards wait to be released, with their buffers.
  absl::btree_map<uint64_t, std::vector<OwnBlock*>> retired_;
  // A peer that is gone has not released these boards, and may live.
  absl::btree_set<uint64_t> abandoned_;

  absl::btree_map<std::pair<uint64_t, int>, PeerBlock> boards_by_group_;
  absl::btree_map<std::pair<int, uint64_t>, PeerBlock> buffers_by_peer_;
  absl::btree_map<int, size_t> board_counts_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_BOARD_SHARED_BLOCKS_H_
