// A receive, and a message that has come or been announced.

#ifndef PCOMM_ENGINE_MAIL_INCOMING_H_
#define PCOMM_ENGINE_MAIL_INCOMING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "pcomm/carrier/carrier.h"
#include "pcomm/engine/budget.h"
#include "pcomm/engine/links.h"
#include "pcomm/engine/mail/completion.h"
#include "pcomm/engine/mail/cursor.h"
#include "pcomm/engine/mail/letter.h"
#include "pcomm/engine/mail/notes.h"
#include "pcomm/engine/mail/storage.h"
#include "pcomm/engine/roster.h"

namespace pcomm::internal {

struct Incoming;
class Sorter;

class IdleWork {
 public:
  // As Waitable::Prepare.
  virtual bool PrepareNext() = 0;

 protected:
  ~IdleWork() = default;
};

// Its owner must have the Sorter drop it before it is destroyed.
struct Receipt : Completion {
  enum class Mode {
    kBuffer,    // Into `bytes`.
    kLetter,    // Into `letter`.
    kProbe,     // Only holds the message.
    kStanding,  // Holds a small message, and fetches a large one as a letter.
    kRemote,    // Holds an exposure.
  };

  // The end of any member is to be noticed, since it may be the sender.
  Arming Arm() override {
    if (ends_with_group && address.source == Address::kAnySource)
      groups->ContactAll(*group);
    return Arming::kArmed;
  }

  Wait Describe() override;

  bool Prepare() override {
    return idle_work != nullptr && idle_work->PrepareNext();
  }

  IdleWork* idle_work = nullptr;
  Mode mode = Mode::kBuffer;
  Address address;  // The pattern.
  const ElementType* type = nullptr;
  Bytes bytes;
  Part part;                     // Owns `bytes`, unless those are borrowed.
  GroupRecord* group = nullptr;  // Null for the engine's own receives.
  // Whether a revocation ends it, or the loss of the members that could send.
  bool ends_with_group = false;

  // The rest is the Sorter's.
  GroupTable* groups = nullptr;
  const Sorter* sorter = nullptr;
  uint64_t serial = 0;  // 0 unless it was ever posted.
  bool posted = false;
  bool cancelled = false;  // That was asked for when it was matched already.
  // It is matched to a transfer that may yet be withdrawn, and no newer receive
  // has taken a message that it would then have been due.
  bool may_rematch = false;
  Address matched;
  size_t size = 0;
  std::unique_ptr<Letter> letter;
  std::shared_ptr<Incoming> held;  // Also while it is on its way.
};

// A receive from a named rank into a buffer, which is not posted. Once it has
// its message, `address` and `size` are that message's.
struct Bypass {
  Address address;
  const ElementType& type;
  const Bytes& buffer;
  size_t size = 0;
};

struct Incoming : std::enable_shared_from_this<Incoming> {
  enum class Stage {
    kQueued,
    kHeld,     // By a receipt, which may give it back.
    kMoving,   // Accepted.
    kExposed,  // A Remote uses it.
    kOver,
  };

  Address address;
  uint64_t serial = 0;
  uint32_t type = 0;
  size_t size = 0;
  Stage stage = Stage::kHeld;
  size_t cost = 0;  // That the Sorter has on its books.
  std::unique_ptr<Letter> letter;

  // For a transfer.
  uint64_t transfer = 0;
  bool answers_ask = false;
  std::string key;
  Receipt* receipt = nullptr;  // While it moves, unless that was dropped.
  Cursor cursor;
  size_t landed = 0;
  bool given_up = false;
  Part part;
  std::unique_ptr<Exposure> opening;
  std::unique_ptr<Window> window;
  absl::Status why_over;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_MAIL_INCOMING_H_
