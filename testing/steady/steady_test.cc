// One thread plays both ends here, so no call waits. A rank that waits yields
// and sleeps, which is the cost of waiting and not that of a message.

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/base/config.h"
#include "gtest/gtest.h"
#include "pcomm/base/fence.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/in_process.h"
#include "testing/steady/meter.h"
#include "testing/suite/matchers.h"

namespace pcomm::steady {
namespace {

constexpr int kMessages = 10'000;

// A channel from the first rank of a job to its last.
struct Channel {
  static absl::StatusOr<Channel> Open(int ranks, const ChannelOptions& options,
                                      Transport transport = Transport::kShm) {
    PCOMM_ASSIGN_OR_RETURN(
        std::vector<Job> jobs,
        testing::JoinInProcess(ranks, {.transport = transport}));
    PCOMM_ASSIGN_OR_RETURN(auto sender, jobs.front().world().OpenSender<int>(
                                            Rank(ranks - 1), "data", options));
    PCOMM_ASSIGN_OR_RETURN(
        auto receiver, jobs.back().world().OpenReceiver<int>(Rank(0), "data"));
    return Channel{std::move(jobs), std::move(sender), std::move(receiver)};
  }

  // Sends `burst` messages and then receives them, until all have passed.
  void Pass(int messages, int burst = 1) {
    for (int first = 0; first < messages; first += burst) {
      for (int i = first; i < first + burst; ++i) {
        ASSERT_OK_AND_ASSIGN(Loan<int> out, sender.Reserve());
        out.span().back() = i;
        ASSERT_OK(std::move(out).Send(sender.capacity()));
      }
      for (int i = first; i < first + burst; ++i) {
        ASSERT_OK_AND_ASSIGN(const Message<int> in, receiver.Receive());
        ASSERT_EQ(in.span().back(), i);
      }
    }
  }

  std::vector<Job> jobs;
  Sender<int> sender;
  Receiver<int> receiver;
};

absl::StatusOr<Costs> CostsOn(int ranks, const ChannelOptions& options,
                              const std::function<void(Channel&)>& work) {
  return CostsOf([&] {
    ASSERT_OK_AND_ASSIGN(Channel channel, Channel::Open(ranks, options));
    channel.Pass(1);  // First contact needs a clock that runs.
    for (Job& job : channel.jobs) ASSERT_OK(job.Poll());
    Count([&] { work(channel); });
  });
}

class SteadyStateTest : public ::testing::Test {
  void SetUp() override {
    if (!internal::EnableAsymmetricFences()) {
      GTEST_SKIP() << "without membarrier, every call takes the lock";
    }
  }
};

TEST_F(SteadyStateTest, AMessageCostsNoAllocationLockOrSystemCall) {
  const ChannelOptions shapes[] = {{.capacity = 1, .depth = 1},
                                   {.capacity = 1, .depth = 250},
                                   {.capacity = 1 << 18, .depth = 2}};
  for (const int ranks : {1, 2}) {
    for (const ChannelOptions& options : shapes) {
      ASSERT_OK_AND_ASSIGN(
          const Costs costs, CostsOn(ranks, options, [&](Channel& channel) {
            channel.Pass(options.capacity == 1 ? kMessages : 200,
                         options.depth);
          }));
      EXPECT_EQ(costs, Costs{}) << ranks << " ranks, depth " << options.depth;
    }
  }
}

// Under AddressSanitizer a Recycler keeps nothing, so requests do allocate.
#ifndef ABSL_HAVE_ADDRESS_SANITIZER

// Starts a window of messages on each of two ranks. Either the receives or the
// messages come first.
void PassRequests(Channel& pair, std::span<int> out, std::span<int> in,
                  bool are_posted) {
  const auto send = [&] {
    return WithScope(pair.jobs.front().world(), [&](Scope& scope) {
      for (const int& tag : out) scope.StartSend(Rank(1), Tag(tag), tag);
      return absl::OkStatus();
    });
  };
  Group& receiver = pair.jobs.back().world();
  if (!are_posted) {
    ASSERT_OK(send());
    ASSERT_OK(pair.jobs.back().Poll());
  }
  std::ranges::fill(in, -1);
  ASSERT_OK(WithScope(receiver, [&](Scope& scope) {
    for (const int tag : out | std::views::reverse)
      scope.StartReceive(Rank(0), Tag(tag), in[tag]);
    return are_posted ? send() : absl::OkStatus();
  }));
  ASSERT_TRUE(std::ranges::equal(in, out));
}

// Makes the links between two ranks, and their board, by turns.
void Acquaint(Channel& pair) {
  ASSERT_OK_AND_ASSIGN(
      auto first, PlanCollective(pair.jobs[0].world(), collective::Barrier()));
  ASSERT_OK_AND_ASSIGN(
      auto second, PlanCollective(pair.jobs[1].world(), collective::Barrier()));
  ASSERT_OK(first.Start());
  ASSERT_OK(second.Start());
  ASSERT_OK(Send(pair.jobs[0].world(), Rank(1), Tag(), 0));
  for (int turn = 0; turn < 32; ++turn) ASSERT_OK(pair.jobs[turn % 2].Poll());
  ASSERT_OK(Receive<int>(pair.jobs[1].world(), Rank(0), Tag()));
  ASSERT_OK(first.Wait());
  ASSERT_OK(second.Wait());
}

absl::StatusOr<Costs> CostsOfRepeating(
    const std::function<void(Channel&)>& work) {
  return CostsOf([&] {
    ASSERT_OK_AND_ASSIGN(Channel pair, Channel::Open(2, {.capacity = 1}));
    pair.Pass(1);
    Acquaint(pair);
    Count([&] {
      for (int i = 0; i < 100; ++i) work(pair);
    });
  });
}

TEST_F(SteadyStateTest, APostedOrAnUnexpectedRequestCostsNoAllocation) {
  std::vector<int> out(20), in(out.size());
  std::iota(out.begin(), out.end(), 0);
  for (const bool are_posted : {true, false}) {
    ASSERT_OK_AND_ASSIGN(const Costs costs,
                         CostsOfRepeating([&](Channel& pair) {
                           PassRequests(pair, out, in, are_posted);
                         }));
    EXPECT_EQ(costs.allocations, 0) << are_posted;
  }
}

TEST_F(SteadyStateTest, ACollectiveInAScopeCostsNoAllocation) {
  std::vector<int> first(10), second(10);
  const auto reduce = [&](Channel& pair) {
    std::ranges::fill(first, 1);
    std::ranges::fill(second, 2);
    ASSERT_OK(WithScope(pair.jobs[0].world(), [&](Scope& scope) {
      scope.Start(collective::AllReduce(first, first, Sum()));
      scope.Start(pair.jobs[1].world(),
                  collective::AllReduce(second, second, Sum()));
      return absl::OkStatus();
    }));
    ASSERT_EQ(first.back(), 3);
  };
  ASSERT_OK_AND_ASSIGN(const Costs costs, CostsOfRepeating(reduce));
  EXPECT_EQ(costs.allocations, 0);
}

#endif  // ABSL_HAVE_ADDRESS_SANITIZER

TEST_F(SteadyStateTest, ABusyRankPollsOnceInTenMillisecondsWhateverItSends) {
  constexpr uint64_t kPolls = 7;
  for (const int messages : {200, kMessages}) {
    ASSERT_OK_AND_ASSIGN(const Costs costs,
                         CostsOn(1, {.capacity = 1}, [&](Channel& channel) {
                           for (uint64_t i = 0; i < 2 * kPolls; ++i) {
                             AdvanceClock(std::chrono::milliseconds(5));
                             channel.Pass(messages);
                           }
                         }));
    EXPECT_EQ(costs, (Costs{.locks = kPolls, .system_calls = kPolls}));
  }
}

TEST_F(SteadyStateTest, EachCounterFiresAmongMessages) {
  struct alignas(256) Aligned {};
  std::shared_ptr<void> kept;
  std::mutex mutex;
  const std::pair<std::function<void()>, uint64_t Costs::*> controls[] = {
      {[&] { kept = std::make_shared<int>(); }, &Costs::allocations},
      {[&] { kept = std::make_shared<Aligned>(); }, &Costs::allocations},
      {[&] { const std::lock_guard lock(mutex); }, &Costs::locks},
      {[&] { const std::unique_lock lock(mutex, std::try_to_lock); },
       &Costs::locks},
      {[] { syscall(SYS_getpid); }, &Costs::system_calls},
  };
  for (const auto& control : controls) {
    ASSERT_OK_AND_ASSIGN(const Costs costs,
                         CostsOn(2, {.capacity = 1}, [&](Channel& channel) {
                           channel.Pass(100);
                           control.first();
                           channel.Pass(100);
                         }));
    EXPECT_EQ(costs.*control.second, 1);
  }
}

// The slot is no longer the sender's, and AddressSanitizer would say so.
ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS void Overwrite(volatile int* first,
                                                  size_t count) {
  for (size_t i = 0; i < count; ++i) first[i] = -1;
}

// How many elements of a received message change when the sender overwrites the
// place where it wrote them.
absl::StatusOr<size_t> CountSharedElements(Transport transport, size_t count) {
  PCOMM_ASSIGN_OR_RETURN(Channel channel,
                         Channel::Open(2, {.capacity = count}, transport));
  PCOMM_ASSIGN_OR_RETURN(Loan<int> out, channel.sender.Reserve());
  const std::span<int> written = out.span();
  std::ranges::fill(written, 1);
  PCOMM_RETURN_IF_ERROR(std::move(out).Send(count));
  while (true) {
    PCOMM_RETURN_IF_ERROR(channel.jobs.front().Poll());
    PCOMM_ASSIGN_OR_RETURN(const auto in, channel.receiver.TryReceive());
    if (!in.has_value()) continue;
    Overwrite(written.data(), count);
    return std::ranges::count(in->span(), -1);
  }
}

TEST(ZeroCopyTest, TheReceiverReadsTheVeryMemoryThatTheSenderWrote) {
  for (const size_t count : {1, 1000, 1 << 20}) {
    ASSERT_OK_AND_ASSIGN(const size_t shared,
                         CountSharedElements(Transport::kShm, count));
    EXPECT_EQ(shared, count);
  }
}

TEST(ZeroCopyTest, TheProbeSeesTheCopyOfAnotherCarrier) {
  ASSERT_OK_AND_ASSIGN(const size_t shared,
                       CountSharedElements(Transport::kUcxChunked, 1000));
  EXPECT_EQ(shared, 0);
}

}  // namespace
}  // namespace pcomm::steady
