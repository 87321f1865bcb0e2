#include "pcomm/board/shared_blocks.h"

#include <algorithm>
#include <bit>

#include "pcomm/base/status_macros.h"
#include "pcomm/carrier/storage_access.h"

namespace pcomm::internal {

SharedBlocks::SharedBlocks(PeerTable& peers, GroupTable& groups, Budget& budget)
    : peers_(peers),
      groups_(groups),
      budget_(budget),
      reclaimer_(budget, [this] { ClearShelf(); }) {}

SharedBlocks::~SharedBlocks() {
  // The pool would zero posts that a slower rank has yet to read.
  for (auto& [id, block] : own_) block.storage->block()->SetAside();
}

absl::StatusOr<OwnBlock*> SharedBlocks::NewBuffer(size_t size) {
  PCOMM_ASSIGN_OR_RETURN(
      std::shared_ptr<Storage> storage,
      AllocateStorage(peers_.CarrierTo(peers_.rank()), budget_, size));
  PCOMM_RETURN_IF_ERROR(storage->block()->CommitAll());
  const uint64_t id = ++last_id_;
  return &(own_[id] = {id, std::move(storage)});
}

absl::StatusOr<OwnBlock*> SharedBlocks::NewBoard(uint64_t group, size_t size) {
  PCOMM_ASSIGN_OR_RETURN(OwnBlock* const board, NewBuffer(size));
  board->group = group;
  return board;
}

absl::StatusOr<OwnBlock*> SharedBlocks::Borrow(size_t size) {
  // The buffer that was used last is the likeliest to be in the cache.
  for (size_t index = shelf_.size(); index-- > 0;) {
    OwnBlock* const buffer = shelf_[index];
    if (buffer->bytes().size() < size) continue;
    std::erase(shelf_, buffer);
    return buffer;
  }
  ClearShelf();
  return NewBuffer(size);
}

size_t SharedBlocks::CountShelvedBytes() const {
  size_t bytes = 0;
  for (const OwnBlock* const buffer : shelf_) bytes += buffer->bytes().size();
  return bytes;
}

void SharedBlocks::ClearShelf() {
  for (OwnBlock* const buffer : std::exchange(shelf_, {})) Free(*buffer);
}

void SharedBlocks::Free(OwnBlock& block) {
  const uint64_t id = block.id;
  for (const int viewer : block.viewers) {
    peers_.Send(viewer, Protocol::kBoard, BoardFrame(BlockWithdrawn{id}));
  }
  own_.erase(id);
}

void SharedBlocks::Retire(OwnBlock& board, std::vector<OwnBlock*> buffers) {
  retired_[board.id] = std::move(buffers);
  FreeIfReleased(board.id);
  // The shelf may have grown for this group alone.
  ClearShelf();
}

void SharedBlocks::FreeIfReleased(uint64_t board) {
  if (!retired_.contains(board) || !own_.at(board).viewers.empty()) return;
  std::vector<OwnBlock*> blocks = std::move(retired_.extract(board).mapped());
  blocks.push_back(&own_.at(board));
  const bool may_be_read = abandoned_.erase(board) > 0;
  for (OwnBlock* const block : blocks) {
    if (may_be_read) block->storage->block()->SetAside();
    Free(*block);
  }
}

absl::StatusOr<bool> SharedBlocks::Show(OwnBlock& block, int peer) {
  if (block.viewers.contains(peer)) return false;
  PCOMM_RETURN_IF_ERROR(peers_.StatusOf(peer));
  PCOMM_ASSIGN_OR_RETURN(
      Registered registered,
      peers_.CarrierTo(peer).Register(peer, Slice::Of(block.storage->block()),
                                      /*token=*/0));
  block.viewers.insert(peer);
  peers_.Send(peer, Protocol::kBoard,
              BoardFrame(BlockShown{
                  block.id, block.group.has_value(), block.group.value_or(0),
                  block.bytes().size(), std::move(registered.key)}));
  return true;
}

const PeerBlock* SharedBlocks::FindBoard(int peer, uint64_t group) const {
  const auto found = boards_by_group_.find({group, peer});
  return found == boards_by_group_.end() ? nullptr : &found->second;
}

const PeerBlock* SharedBlocks::FindBuffer(int peer, uint64_t block) const {
  const auto found = buffers_by_peer_.find({peer, block});
  return found == buffers_by_peer_.end() ? nullptr : &found->second;
}

void SharedBlocks::On(int peer, const BoardFrame& frame) {
  std::visit([&](const auto& each) { On(peer, each); }, frame);
}

void SharedBlocks::On(int peer, const BlockShown& shown) {
  Carrier& carrier = peers_.CarrierTo(peer);
  if (!carrier.shares_memory())
    return peers_.Reject(peer, "a board on another host");
  if (shown.is_board != 0 && (groups_.Find(shown.group) == nullptr ||
                              groups_.IsDropped(shown.group))) {
    return peers_.Send(peer, Protocol::kBoard,
                       BoardFrame(BoardReleased{shown.block}));
  }
  PeerBlock block = {shown.block};
  absl::StatusOr<std::unique_ptr<RemoteMemory>> memory =
      carrier.Attach(peer, shown.key, shown.size);
  if (!memory.ok()) {
    block.status = memory.status();
  } else if (std::bit_cast<uintptr_t>((*memory)->mapped()) % kCacheLine != 0) {
    return peers_.Reject(peer, "a block that is not aligned");
  } else {
    block.memory = *std::move(memory);
    block.bytes = {block.memory->mapped(), shown.size};
  }
  if (shown.is_board == 0) {
    buffers_by_peer_[{peer, shown.block}] = std::move(block);
  } else if (boards_by_group_
                 .emplace(std::pair(shown.group, peer), std::move(block))
                 .second) {
    ++board_counts_[peer];
  }
}

void SharedBlocks::On(int peer, const BlockWithdrawn& withdrawn) {
  buffers_by_peer_.erase({peer, withdrawn.block});
}

void SharedBlocks::On(int peer, const BoardReleased& released) {
  const auto board = own_.find(released.block);
  if (board == own_.end() || !board->second.group)
    return peers_.Reject(peer, "the release of no board");
  board->second.viewers.erase(peer);
  FreeIfReleased(released.block);
}

void SharedBlocks::OnLost(int peer) {
  ChangeEpoch();
  std::vector<uint64_t> boards;
  for (auto& [id, block] : own_) {
    if (block.viewers.erase(peer) > 0 && block.group) boards.push_back(id);
  }
  for (const uint64_t board : boards) {
    abandoned_.insert(board);
    FreeIfReleased(board);
  }
  ForgetIfGone(peer);
}

void SharedBlocks::OnDropped(uint64_t group) {
  for (auto next = boards_by_group_.lower_bound({group, 0});
       next != boards_by_group_.end() && next->first.first == group;) {
    const int peer = next->first.second;
    peers_.Send(peer, Protocol::kBoard,
                BoardFrame(BoardReleased{next->second.id}));
    next = boards_by_group_.erase(next);
    if (--board_counts_[peer] == 0) board_counts_.erase(peer);
    ForgetIfGone(peer);
  }
}

// The last posts of a peer that is gone can be read as long as their group
// lives.
void SharedBlocks::ForgetIfGone(int peer) {
  if (!peers_.IsGone(peer) || board_counts_.contains(peer)) return;
  buffers_by_peer_.erase(buffers_by_peer_.lower_bound({peer, 0}),
                         buffers_by_peer_.lower_bound({peer + 1, 0}));
}

}  // namespace pcomm::internal
