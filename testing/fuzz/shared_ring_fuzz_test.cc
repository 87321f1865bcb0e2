// Both ends of a real channel in shared memory, while anything is written into
// its ring. Calls may fail, but none crashes, hangs or hands out memory beyond
// the ring. Until the first such write, messages arrive in order.

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/log/check.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/in_process.h"
#include "testing/fuzz/input.h"

namespace pcomm::internal {
namespace {

// Slots that nobody holds are poisoned, which would not stop another process.
ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS void Store(std::byte* address,
                                              uint64_t value) {
  *reinterpret_cast<volatile uint64_t*>(address) = value;
}

class Channel {
 public:
  Channel(std::vector<Job>& jobs, const ChannelOptions& options)
      : jobs_(jobs),
        sender_(jobs[0]
                    .world()
                    .OpenSender<uint64_t>(Rank(1), "data", options)
                    .value()),
        receiver_(
            jobs[1].world().OpenReceiver<uint64_t>(Rank(0), "data").value()) {
    CHECK_OK(sender_.Send({}));
    const Message<uint64_t> first = receiver_.Receive().value();
    const RingReader& ring = Access::HandleOf(first).port().reader();
    layout_ = ring.layout();
    ring_ = ring.slot(0) - layout_.slots;
  }

  void Step(FuzzInput& input) {
    const auto any = input.Any<uint8_t>();
    switch (input.Between(0, 7)) {
      case 0:
        return Reserve();
      case 1:
        return Send(any);
      case 2:
        return Receive();
      case 3:
        if (!held_.empty()) {
          held_.erase(held_.begin() + any % std::ssize(held_));
        }
        return;
      case 4:
        if (!loans_.empty()) loans_.pop_back();
        return;
      case 5:
        return Check(jobs_[any % 2].Poll());
      default:
        return Scribble(any,
                        static_cast<uint64_t>(int64_t{input.Any<int8_t>()}));
    }
  }

  void Close() {
    Check(std::move(sender_).Close());
    for (uint32_t i = 0; i <= layout_.depth; ++i) Receive();
  }

 private:
  void Check(const absl::Status& status) const {
    CHECK(scribbled_ || status.ok() || absl::IsFailedPrecondition(status) ||
          absl::IsOutOfRange(status))
        << status;
  }

  void Reserve() {
    auto loan = sender_.TryReserve();
    Check(loan.status());
    if (loan.ok() && loan->has_value()) loans_.push_back(**std::move(loan));
    CHECK_LE(loans_.size(), layout_.depth);
  }

  void Send(uint8_t any) {
    if (loans_.empty()) return;
    std::swap(loans_[any % loans_.size()], loans_.back());
    loans_.back().span()[0] = sent_++;
    Check(std::move(loans_.back()).Send(1 + any % layout_.capacity));
    loans_.pop_back();
  }

  void Receive() {
    auto message = receiver_.TryReceive();
    Check(message.status());
    if (!message.ok() || !message->has_value()) return;
    const std::span<const uint64_t> words =
        held_.emplace_back(**std::move(message)).span();
    const std::span<const std::byte> bytes = std::as_bytes(words);
    CHECK_LE(words.size(), layout_.capacity);
    CHECK(bytes.data() >= ring_ + layout_.slots &&
          bytes.data() + bytes.size() <= ring_ + layout_.size());
    CHECK(scribbled_ || words[0] == received_++);
  }

  void Scribble(uint8_t any, uint64_t value) {
    Store(ring_ + any * kWord % layout_.size(), value);
    scribbled_ = true;
  }

  std::vector<Job>& jobs_;
  Sender<uint64_t> sender_;
  Receiver<uint64_t> receiver_;
  RingLayout layout_;
  std::byte* ring_ = nullptr;  // The sender's memory, as the receiver maps it.
  std::vector<Loan<uint64_t>> loans_;
  std::vector<Message<uint64_t>> held_;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  bool scribbled_ = false;
};

void Fuzz(FuzzInput input) {
  std::vector<Job> jobs = testing::JoinInProcess(2).value();
  // Small enough for a byte to name each word of the ring.
  Channel channel(jobs, {.capacity = input.Between<size_t>(1, 8),
                         .depth = input.Between(1, 6)});
  while (input.size() > 0) channel.Step(input);
  channel.Close();
}

}  // namespace
}  // namespace pcomm::internal

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pcomm::internal::Fuzz({data, size});
  return 0;
}
