// The forwarder carries a message to a whole group, along peer/spanning_tree.h.
//
//   parent                        child
//   payload and ForwardHeader -->  files it as if it had come from its origin,
//                                  and passes it on to its own children
//                             <--  answer, once all of those have answered
//
// So the origin learns of any failure, and cannot have left before its message
// has come. A rank that is over its unexpected budget withholds its answer, and
// an origin has only a window of unanswered messages out in each group.
//
// Unlike a multicast channel, this needs no set-up by the receivers. All calls
// need the job's lock.

#ifndef PCOMM_P2P_TREE_FORWARDER_H_
#define PCOMM_P2P_TREE_FORWARDER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "pcomm/channel/message_type.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/memory/buffer.h"
#include "pcomm/p2p/match_key.h"
#include "pcomm/p2p/receive_request.h"
#include "pcomm/p2p/send_queue.h"
#include "pcomm/p2p/tag_matcher.h"
#include "pcomm/peer/group_table.h"
#include "pcomm/progress/request.h"
#include "pcomm/progress/services.h"
#include "pcomm/progress/waitable.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// Ends when every other member has the message. If the request is destroyed
// first, the message goes on.
class ToAllRequest final : public Request {
 public:
  ~ToAllRequest() override {
    if (!ended() && slot_ != nullptr) *slot_ = nullptr;
  }

  WaitDescription Describe() override {
    return {"for all members to take a message"};
  }

 private:
  friend class TreeForwarder;

  ToAllRequest** slot_ = nullptr;  // The forwarder points at the request there.
};

class TreeForwarder final : public Service, private Waitable::Observer {
 public:
  // Returns the type of the messages between forwarders.
  static const ElementType& MessageType();

  // `queue_for` returns the queue to a peer, or null if that is gone.
  TreeForwarder(int rank, std::span<const int> hosts, GroupTable& groups,
                TagMatcher& matcher, std::function<SendQueue*(int)> queue_for);
  ~TreeForwarder() override;

  // Returns what has to follow the payload of a message from this rank.
  std::string TrailerFor(const GroupRecord& group, uint64_t context,
                         int64_t tag, const ElementType& type) const;

  // Returns whether a message in `group` would have to wait for older ones.
  bool WindowIsFull(const GroupRecord& group) const;

  // `message` lies in a storage, and holds the payload and its trailer.
  void Send(GroupRecord& group, Buffer message, ToAllRequest& request);

  // Sends all of this rank's messages in a group that it has dropped, and then
  // a last one
  // that ends their withholding. The members hear of the drop only after the
  // answers.
  void SendLast(uint64_t group);

  // Sends the answers that there is no more reason to withhold: those to one
  // origin, or to any.
  void ReleaseAnswers(std::optional<int> origin);

  // Has the requests that wait look at their groups again.
  void SignalRequests();

  // Withholds nothing from now on, because the rank is leaving.
  void StopWithholding();

  // Returns whether a parent or a caller is still owed an answer.
  bool busy() const { return stirred_ || !hops_.empty(); }

  bool Ready() override { return stirred_; }
  Served Serve() override;

 private:
  // Describes one message's passage through this rank.
  struct Hop {
    GroupRef group = {};
    size_t cost = 0;
    absl::Status status = {};
    std::list<ReceiveRequest> answers = {};

    // Only the origin has these. It keeps the message while the window is full.
    ToAllRequest* request = nullptr;
    Buffer message = {};

    // Only the other members have these. An `origin` of -1 is never withheld.
    int parent = -1;
    int64_t ticket = 0;  // This is the tag of the message and of its answer.
    int origin = -1;
  };

  // Holds the origin's messages in one group.
  struct Window {
    size_t cost = 0;
    std::list<Hop> waiting;
  };

  void OnSignal() override;
  void OnDestroyed() override {}

  void Expect(ReceiveRequest& receive, const MatchKey& key);
  void OpenWindow(uint64_t group);
  void SendOldest(Window& window);
  void StopWithholdingFrom(int origin, const GroupRecord& group);
  void TakeFromParent();
  absl::Status PassOn(Hop& hop, const Buffer& message);
  bool IsOverBudget(const Hop& hop) const;
  void Conclude(std::list<Hop>::iterator hop);
  void AnswerParent(const Hop& hop);

  int rank_;
  std::span<const int> hosts_;
  GroupTable& groups_;
  TagMatcher& matcher_;
  std::function<SendQueue*(int)> queue_for_;

  ReceiveRequest next_;
  std::list<Hop> hops_;  // These wait for the answers of children.
  std::map<uint64_t, Window> windows_by_group_;
  std::map<int, std::list<Hop>> withheld_by_origin_;
  int64_t last_ticket_ = 0;
  bool stirred_ = false;
  bool withholds_ = true;
};

}  // namespace pcomm::internal

#endif  // PCOMM_P2P_TREE_FORWARDER_H_
