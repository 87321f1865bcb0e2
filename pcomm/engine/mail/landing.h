// The receiver's side of the transfers that have been announced to this rank.

#ifndef PCOMM_ENGINE_MAIL_LANDING_H_
#define PCOMM_ENGINE_MAIL_LANDING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "pcomm/engine/budget.h"
#include "pcomm/engine/links.h"
#include "pcomm/engine/mail/allowances.h"
#include "pcomm/engine/mail/incoming.h"
#include "pcomm/engine/mail/notes.h"

namespace pcomm::internal {

// What the receiving side keeps with each peer. Notes for one that is gone
// vanish.
class Correspondents {
 public:
  virtual void Reply(int peer, const ReceiversNote& note) = 0;
  // Sends Closed behind this rank's puts into the peer's exposure.
  virtual void Release(int peer, uint64_t exposure, Outcome outcome) = 0;
  virtual Allowances::Account& AccountOf(int peer) = 0;

  // The receipt is about to end, with its transfer.
  virtual void OnLanded(Receipt& receipt) = 0;

 protected:
  ~Correspondents() = default;
};

class Landing {
 public:
  Landing(Links& links, Budget& budget, Correspondents& peers,
          CopyCounts& counts)
      : links_(links), budget_(budget), peers_(peers), counts_(counts) {}

  // False if its number is in use.
  bool Add(const std::shared_ptr<Incoming>& transfer);
  std::shared_ptr<Incoming> Find(int peer, uint64_t transfer);
  // Of one peer, or of all.
  std::vector<std::shared_ptr<Incoming>> All(std::optional<int> peer) const;

  // Starts a transfer that fits `receipt`. An error changes nothing.
  absl::Status Begin(Incoming& transfer, Receipt& receipt);
  void OnChunk(int peer, uint64_t transfer, std::span<const std::byte> data);
  void On(int peer, const SentNote& note);

  // Has the sender stop. The receipt's bytes are not written again, unless it
  // owns them.
  void GiveUp(Incoming& transfer);

  // Tells the sender, and ends the receipt, if there is one, with `status`.
  void Close(Incoming& transfer, Outcome outcome, const absl::Status& status);

 private:
  absl::Status MakeLetter(Incoming& transfer);
  std::unique_ptr<Window> Attach(const Incoming& transfer);

  Links& links_;
  Budget& budget_;
  Correspondents& peers_;
  CopyCounts& counts_;
  absl::btree_map<std::pair<int, uint64_t>, std::shared_ptr<Incoming>>
      transfers_;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_MAIL_LANDING_H_
