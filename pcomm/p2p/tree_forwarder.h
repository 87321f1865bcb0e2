// Carries a message to a whole group along the tree of tree.h. Each rank that
// gets it files it as if it had come from its origin, passes it on, and answers
// its parent once its own children have answered. So the origin learns of any
// failure, and cannot have left before its message has come.

#ifndef PCOMM_P2P_TREE_FORWARDER_H_
#define PCOMM_P2P_TREE_FORWARDER_H_

#include <cstdint>
#include <functional>
#include <list>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/p2p/tag_matcher.h"
#include "pcomm/peer/rank_map.h"
#include "pcomm/progress/services.h"

namespace pcomm::internal {

class TreeForwarder final : public Service, private Waitable::Observer {
 public:
  // Of the messages between couriers.
  static const ElementType& ParcelType();

  // `send_queue_for` is as PointToPoint::SendQueueFor.
  TreeForwarder(int rank, std::span<const int> hosts, GroupTable& groups,
                TagMatcher& matcher,
                std::function<SendQueue*(int)> send_queue_for);
  ~TreeForwarder() override;

  // Copies the message. `waiter` ends when every other member has it.
  void Send(GroupRecord& group, uint64_t context, int64_t tag,
            const ElementType& type, const Bytes& bytes, Request& waiter);
  // The message goes on in the background.
  void Detach(const Request& waiter);

  // Whether a parent or a caller is still owed an answer.
  bool busy() const { return stirred_ || !errands_.empty(); }

  bool Ready() override { return stirred_; }
  bool Serve() override;

 private:
  struct Errand {
    Request* waiter = nullptr;  // At the origin, unless it was detached.
    int parent = -1;
    int64_t ticket = 0;  // The tag of the fragment and of its answer.
    absl::Status status = {};
    std::list<ReceiveRequest> answers = {};
    GroupRef group = {};  // At the origin.
  };

  void OnSignal() override;
  void OnDestroyed() override {}

  void Expect(ReceiveRequest& receive, const MatchKey& key);
  void Accept();
  absl::Status PassOn(Errand& errand, std::string fragment);
  void Answer(Errand& errand);
  void Dispatch(int peer, uint64_t context, int64_t tag, const Part& part);

  std::span<const int> hosts_;
  GroupTable& groups_;
  TagMatcher& matcher_;
  std::function<SendQueue*(int)> send_queue_for_;
  RankMap world_;
  ReceiveRequest next_;
  std::list<Errand> errands_;
  int64_t last_ticket_ = 0;
  bool stirred_ = false;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_TREE_FORWARDER_H_
