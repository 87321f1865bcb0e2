// Passes messages of 8 bytes between two ranks on shared memory, for callgrind
// to count. One thread plays both, so no call waits. See tools/instructions.

#include <array>
#include <cstdint>
#include <cstdio>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/strings/str_format.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/in_process.h"

namespace pcomm::scale {

// Callgrind finds each of these by its name.

ABSL_ATTRIBUTE_NOINLINE bool CountedChannelSend(Sender<int64_t>& out,
                                                int64_t word) {
  absl::StatusOr<Loan<int64_t>> loan = out.Reserve();
  if (!loan.ok()) return false;
  loan->span()[0] = word;
  return std::move(*loan).Send(1).ok();
}

ABSL_ATTRIBUTE_NOINLINE bool CountedChannelReceive(Receiver<int64_t>& in,
                                                   int64_t word) {
  const absl::StatusOr<Message<int64_t>> message = in.Receive();
  return message.ok() && message->span()[0] == word;
}

ABSL_ATTRIBUTE_NOINLINE bool CountedTaggedSend(Group& world, int64_t word) {
  return Send(world, Rank(1), Tag(), std::array{word}).ok();
}

ABSL_ATTRIBUTE_NOINLINE bool CountedTaggedReceive(Group& world, int64_t word) {
  std::array<int64_t, 1> buffer = {};
  return ReceiveInto(world, Rank(0), Tag(), buffer).ok() && buffer[0] == word;
}

// These two pass a window of messages, in one scope each.
using Window = std::array<int64_t, 10>;

ABSL_ATTRIBUTE_NOINLINE bool CountedRequestSend(Group& world,
                                                const Window& words) {
  return WithScope(world,
                   [&](Scope& scope) {
                     for (const int64_t& word : words)
                       scope.StartSend(Rank(1), Tag(), word);
                     return absl::OkStatus();
                   })
      .ok();
}

ABSL_ATTRIBUTE_NOINLINE bool CountedRequestReceive(Group& world,
                                                   const Window& words) {
  Window buffer = {};
  const absl::Status received = WithScope(world, [&](Scope& scope) {
    for (int64_t& word : buffer) scope.StartReceive(Rank(0), Tag(), word);
    return absl::OkStatus();
  });
  return received.ok() && buffer == words;
}

namespace {

absl::Status PassMessages() {
  constexpr int64_t kMessages = 100'000;
  PCOMM_ASSIGN_OR_RETURN(std::vector<Job> jobs, testing::JoinInProcess(2));
  Group& first = jobs[0].world();
  Group& second = jobs[1].world();
  PCOMM_ASSIGN_OR_RETURN(
      auto out, first.OpenSender<int64_t>(Rank(1), "words", {.capacity = 1}));
  PCOMM_ASSIGN_OR_RETURN(auto in,
                         second.OpenReceiver<int64_t>(Rank(0), "words"));
  bool passed = true;
  for (int64_t word = 0; passed && word < kMessages; ++word) {
    passed = CountedChannelSend(out, word) && CountedChannelReceive(in, word);
  }
  // A link takes a few turns of both ranks to come up.
  PCOMM_ASSIGN_OR_RETURN(auto region, Region<int64_t>::Allocate(first, 1));
  Pending<int64_t> greeting =
      StartSend(first, Rank(1), Tag(1), std::move(region));
  for (int turn = 0; turn < 16; ++turn)
    PCOMM_RETURN_IF_ERROR(jobs[turn % 2].Poll());
  PCOMM_RETURN_IF_ERROR(Receive<int64_t>(second, Rank(0), Tag(1)).status());
  for (int64_t word = 0; passed && word < kMessages; ++word) {
    passed =
        CountedTaggedSend(first, word) && CountedTaggedReceive(second, word);
  }
  Window words = {};
  for (int64_t word = 0; passed && word < kMessages;
       word += std::ssize(words)) {
    words.fill(word);
    passed = CountedRequestSend(first, words) &&
             CountedRequestReceive(second, words);
  }
  if (!passed) return absl::DataLossError("a message did not arrive");
  absl::PrintF("%d\n", kMessages);
  return absl::OkStatus();
}

}  // namespace
}  // namespace pcomm::scale

int main() {
  const absl::Status status = pcomm::scale::PassMessages();
  if (!status.ok())
    absl::FPrintF(stderr, "instructions: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
