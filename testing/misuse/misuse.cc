// Each function holds misuses, and the right way that is their control.

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pcomm/pcomm.h"

namespace pcomm::misuse {

template <typename T>
void Use(T value);

void CopyAHandle(Job& job, Sender<int>& sender, Receiver<int>& receiver,
                 Loan<int>& loan, Message<int>& message, WaitSet& set) {
#ifdef MISUSE
  Use(job);          // REJECTED: deleted
  Use(job.world());  // REJECTED: deleted
  Use(sender);       // REJECTED: deleted
  Use(receiver);     // REJECTED: deleted
  Use(loan);         // REJECTED: deleted
  Use(message);      // REJECTED: deleted
  Use(set);          // REJECTED: deleted
#else
  Use(std::move(job.world()));
  Use(std::move(job));
  Use(std::move(sender));
  Use(std::move(receiver));
  Use(std::move(loan));
  Use(std::move(message));
  Use(std::move(set));
#endif
}

void WriteToAMessage(Message<int, int>& message, Loan<int, int>& loan) {
#ifdef MISUSE
  message.span()[0] = 1;  // REJECTED: read-only|const
  message.header() = 1;   // REJECTED: read-only|const
#else
  loan.span()[0] = message.span()[0];
  loan.header() = message.header();
#endif
}

void MixUpTypes(Group& group, Sender<double>& sender, std::span<float> floats,
                std::span<double> doubles) {
#ifdef MISUSE
  Use(sender.Send(floats));              // REJECTED: convert|no matching
  Use(group.OpenReceiver<int>(1, "a"));  // REJECTED: convert|no matching
#else
  Use(sender.Send(doubles));
  Use(group.OpenReceiver<int>(Rank(1), "a"));
#endif
}

void ConsumeWithoutMoving(Loan<int>& loan, Sender<int>& sender, Job& job) {
#ifdef MISUSE
  Use(loan.Send(1));    // REJECTED: qualifiers|rvalue
  Use(sender.Close());  // REJECTED: qualifiers|rvalue
  Use(job.Leave());     // REJECTED: qualifiers|rvalue
#else
  Use(std::move(loan).Send(1));
  Use(std::move(sender).Close());
  Use(std::move(job).Leave());
#endif
}

void ViewATemporary(Sender<int>& sender, Receiver<int>& receiver) {
#ifdef MISUSE
  Use(sender.Reserve().value().span());      // REJECTED: deleted
  Use(receiver.Receive().value().span());    // REJECTED: deleted
  for (int n : *receiver.Receive()) Use(n);  // REJECTED: begin
#else
  Loan<int> loan = sender.Reserve().value();
  Use(loan.span());
  const Message<int> message = receiver.Receive().value();
  for (int n : message.span()) Use(n);
#endif
}

Loan<int> Borrow();

void IgnoreAResult(Sender<int>& sender, Receiver<int>& receiver) {
#ifdef MISUSE
  sender.Flush();      // REJECTED: unused-result
  receiver.Receive();  // REJECTED: unused-result
  Borrow();            // REJECTED: unused-result
#else
  Use(sender.Flush());
  Use(receiver.Receive());
  Use(Borrow());
#endif
}

template <typename Field>
struct Particle {
  double mass;
  struct {
    int id;
    Field fields[2];
  } inner;
};

void SendAnAddress(Group& group, Rank to) {
#ifdef MISUSE
  Use(group.OpenSender<int*>(to, "a", {}));            // REJECTED: no pointer
  Use(group.OpenSender<std::string>(to, "a", {}));     // REJECTED: no pointer
  Use(group.OpenSender<Particle<int*>>(to, "a", {}));  // REJECTED: no pointer
  Use(group.OpenReceiver<int, const char*>(to, "a"));  // REJECTED: no pointer
#else
  Use(group.OpenSender<Particle<int>>(to, "a", {}));
  Use(group.OpenReceiver<int, char>(to, "a"));
#endif
}

void PassTheWrongKind(Group& group, Rank to, int* pointer,
                      std::vector<bool>& bits, Region<int>& region,
                      std::vector<int>& ints, const std::vector<int>& fixed,
                      std::vector<float>& floats) {
#ifdef MISUSE
  Use(Send(group, to, Tag(), pointer));        // REJECTED: pass std::span
  Use(Broadcast(group, bits, to));             // REJECTED: not of bool
  Use(AllGather(group, ints, region));         // REJECTED: pass its .span
  Use(AllToAll(group, ints, fixed));           // REJECTED: not const
  Use(ReceiveInto(group, to, Tag(), 5));       // REJECTED: pass a variable
  Use(AllGather(group, floats, ints));         // REJECTED: of one type
  Use(AllReduce(group, ints, Sum()));          // REJECTED: pass an output
  Use(AllReduce(group, 1, Mean()));            // REJECTED: use Sum
  Use(AllReduce(group, 1.0, BitwiseOr()));     // REJECTED: cannot combine
  Use(AllGatherUneven(group, 1, ints, ints));  // REJECTED: of size_t
  Use(WithScope(group, [](Scope&) {}));        // REJECTED: absl::Status
#else
  Use(Send(group, to, Tag(), *pointer));
  Use(Broadcast(group, ints, to));
  Use(AllGather(group, fixed, region.span()));
  Use(AllReduce(group, floats, floats, Mean()));
  Use(AllReduce(group, static_cast<bool>(bits[0]), BitwiseOr()));
  Use(AllGatherUneven(group, 1, ints, std::vector<size_t>()));
  Use(WithScope(group, [](Scope&) { return absl::OkStatus(); }));
#endif
}

void LendATemporary(Scope& scope, Rank to, std::vector<int>& ints) {
#ifdef MISUSE
  scope.StartSend(to, Tag(), std::vector<int>(3));  // REJECTED: be gone
  scope.Start(collective::AllGather(5, ints));      // REJECTED: be gone
  auto later = collective::Barrier();
  scope.Start(std::move(later));  // REJECTED: deleted
#else
  scope.StartSend(to, Tag(), std::span(ints));
  scope.Start(collective::AllGather(ints[0], ints));
  scope.Start(collective::Barrier());
#endif
}

}  // namespace pcomm::misuse
