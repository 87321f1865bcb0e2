// This is the sender's half of history_protocol.h. It finds the messages that
// repeat, keeps their histories, and compresses their fragments while that
// pays.
//
// The messages with one context, tag and type are a series. A series has a turn
// for each message of its period, and a turn has a piece for each fragment. A
// piece keeps a history, or rests after its history did not pay or was refused.
//
// It does no I/O. All calls need the job's lock.

#ifndef PCOMM_P2P_FRAGMENT_ENCODER_H_
#define PCOMM_P2P_FRAGMENT_ENCODER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pcomm/base/platform.h"
#include "pcomm/codec/element_type.h"
#include "pcomm/codec/encoder.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/p2p/content_finders.h"
#include "pcomm/p2p/history_budget.h"
#include "pcomm/p2p/history_protocol.h"
#include "pcomm/p2p/wire_gauge.h"

namespace pcomm::internal {

// Says of which message a fragment is a part.
struct FragmentPlace {
  uint64_t context = 0;
  int64_t tag = 0;
  const ElementType* type = nullptr;
  size_t message_size = 0;
  // An eager message may pass a transfer, so the two are in different series.
  bool is_transfer = false;
  size_t offset = 0;
};

class FragmentEncoder {
 public:
  // `send` queues a control message, and must not call back.
  FragmentEncoder(HistoryBudget& budget, std::function<Nanos()> now,
                  std::function<void(const EncoderControl&)> send)
      : budget_(budget), now_(std::move(now)), send_(std::move(send)) {}

  WireGauge& gauge() { return gauge_; }

  // Returns whether the message is one of a series. Ask before each fragment or
  // put, since that is how a series is found.
  bool Repeats(const FragmentPlace& place);

  // `slot` begins with a fragment of `size` bytes, from kSmallestCoded to
  // kLargestCoded, and has room for its frame. Either leaves it as it is, or
  // replaces it by a coded fragment, which must be sent, and returns that size.
  std::optional<size_t> Encode(const FragmentPlace& place,
                               std::span<std::byte> slot, size_t size);

  // Both ignore a history that has been closed meanwhile.
  void On(const HistoryGranted& granted);
  void On(const HistoryRecalled& recalled);

  // Drops the series of a context.
  void Forget(uint64_t context);

  // Closes all histories, and gives all memory back.
  void Release();

 private:
  // Whether a history pays is judged after each so many frames.
  static constexpr size_t kFramesPerVerdict = 16;

  using Key = std::tuple<uint64_t, int64_t, uint64_t, bool>;

  struct History {
    OpenHistory open;
    HistoryBudget::Charge charge;
    bool is_granted = false;
    std::optional<codec::Encoder> encoder = std::nullopt;
    size_t frames = 0;
    // These describe the frames since the last verdict.
    std::array<Nanos, kFramesPerVerdict> times = {};
    size_t bytes = 0;
    size_t coded_bytes = 0;
  };

  struct Piece {
    TypeFinder types;
    std::unique_ptr<History> history;
    uint32_t rest = 0;  // So many fragments pass before the next history.
    int failures = 0;   // So many histories in a row have failed.
  };

  struct Series {
    HistoryBudget::Charge charge;
    codec::ElementType declared_type;
    uint64_t last_era;
    PeriodFinder periods = {};
    // The key is a turn, and the offset of a fragment.
    std::map<std::pair<size_t, size_t>, Piece> pieces = {};
  };

  static Key KeyOf(const FragmentPlace& place);
  void DropIdleSeries();

  void Open(Piece& piece, codec::ElementType type, size_t size);
  std::optional<size_t> EncodeIn(Piece& piece, std::span<std::byte> slot,
                                 size_t size);
  bool HasPaid(History& history) const;
  void Close(Piece& piece);
  void CloseAndRest(Piece& piece);
  void CloseAll(Series& series);

  HistoryBudget& budget_;
  std::function<Nanos()> now_;
  std::function<void(const EncoderControl&)> send_;
  WireGauge gauge_;
  uint64_t era_ = 0;

  // This counts the messages of keys that have no series yet.
  absl::flat_hash_map<Key, int> sightings_;
  // It is ordered, so that a simulation closes histories in the same order.
  std::map<Key, Series> series_;
  absl::flat_hash_map<uint32_t, Piece*> pieces_by_history_;
  uint32_t last_history_ = 0;
  std::vector<std::byte> frame_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_FRAGMENT_ENCODER_H_
