// Carries a message to a whole group along the tree of tree.h. Each rank that
// gets it files it as if it had come from its origin, passes it on, and answers
// its parent once its own children have answered. So the origin learns of any
// failure, and cannot have left before its message has come.

#ifndef PCOMM_ENGINE_MAIL_COURIER_H_
#define PCOMM_ENGINE_MAIL_COURIER_H_

#include <cstdint>
#include <functional>
#include <list>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "pcomm/engine/mail/incoming.h"
#include "pcomm/engine/mail/mailer.h"
#include "pcomm/engine/mail/sorter.h"
#include "pcomm/engine/roster.h"
#include "pcomm/engine/services.h"

namespace pcomm::internal {

class Courier final : public Service, private Waitable::Observer {
 public:
  // Of the messages between couriers.
  static const ElementType& ParcelType();

  // `mailer_for` is as PostOffice::MailerFor.
  Courier(int rank, std::span<const int> hosts, GroupTable& groups,
          Sorter& sorter, std::function<Mailer*(int)> mailer_for);
  ~Courier() override;

  // Copies the message. `waiter` ends when every other member has it.
  void Send(GroupRecord& group, uint64_t context, int64_t tag,
            const ElementType& type, const Bytes& bytes, Completion& waiter);
  // The message goes on in the background.
  void Detach(const Completion& waiter);

  // Whether a parent or a caller is still owed an answer.
  bool busy() const { return stirred_ || !errands_.empty(); }

  bool Ready() override { return stirred_; }
  bool Serve() override;

 private:
  struct Errand {
    Completion* waiter = nullptr;  // At the origin, unless it was detached.
    int parent = -1;
    int64_t ticket = 0;  // The tag of the parcel and of its answer.
    absl::Status status = {};
    std::list<Receipt> answers = {};
    GroupRef group = {};  // At the origin.
  };

  void OnSignal() override;
  void OnDestroyed() override {}

  void Expect(Receipt& receipt, const Address& address);
  void Accept();
  absl::Status PassOn(Errand& errand, std::string parcel);
  void Answer(Errand& errand);
  void Dispatch(int peer, uint64_t context, int64_t tag, const Part& part);

  std::span<const int> hosts_;
  GroupTable& groups_;
  Sorter& sorter_;
  std::function<Mailer*(int)> mailer_for_;
  Roster world_;
  Receipt next_;
  std::list<Errand> errands_;
  int64_t last_ticket_ = 0;
  bool stirred_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_ENGINE_MAIL_COURIER_H_
