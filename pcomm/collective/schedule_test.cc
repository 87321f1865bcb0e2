// A schedule is data: it is planned once, and then runs on any buffers.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/collective/call.h"
#include "pcomm/collective/call_shape.h"
#include "pcomm/collective/context.h"
#include "testing/suite/rig.h"

namespace pcomm::collective_internal {
namespace {

using suite::Rig;
using enum Collective;

// Holds one rank's arguments for a collective of doubles.
class SampleCall {
 public:
  SampleCall(const Topology& topology, Collective collective, size_t block)
      : collective_(collective), root_(topology.size() / 2) {
    const int rank = topology.rank();
    const auto between = [&](int from, int to) {
      return block * ((from + 2 * to + 1) % 3);
    };
    for (int peer = 0; peer < topology.size(); ++peer) {
      const bool pairwise = collective == kAllToAllUneven;
      in_counts_.push_back(pairwise ? between(rank, peer) : between(peer, 0));
      out_counts_.push_back(between(peer, pairwise ? rank : 0));
    }
    const size_t all = block * topology.size();
    const size_t all_in = std::reduce(in_counts_.begin(), in_counts_.end());
    const size_t all_out = std::reduce(out_counts_.begin(), out_counts_.end());
    const size_t own = between(rank, 0);
    const size_t at_root = rank == root_ ? 1 : 0;
    const auto counts = [&]() -> std::pair<size_t, size_t> {
      switch (collective) {
        case kBarrier:
          return {0, 0};
        case kReduce:
          return {block, block * at_root};
        case kGather:
          return {block, all * at_root};
        case kAllGather:
          return {block, all};
        case kScatter:
          return {all * at_root, block};
        case kAllToAll:
          return {all, all};
        case kGatherUneven:
          return {own, all_out * at_root};
        case kAllGatherUneven:
          return {own, all_out};
        case kReduceScatter:
          return {all, block};
        case kReduceScatterUneven:
          return {all_in, own};
        case kScatterUneven:
          return {all_in * at_root, own};
        case kAllToAllUneven:
          return {all_in, all_out};
        default:
          return {block, block};
      }
    };
    std::tie(in_count_, out_count_) = counts();
  }

  size_t in_count() const { return in_count_; }
  size_t out_count() const { return out_count_; }

  CallShape shape() const {
    static constexpr Sum kSum;
    const bool reduces =
        (collective_ >= kReduce && collective_ <= kReduceScatter) ||
        collective_ == kReduceScatterUneven;
    return {collective_,
            ElementType::Of<double>(),
            in_count_ * sizeof(double),
            out_count_ * sizeof(double),
            root_,
            reduces ? ReducerOf<double>(kSum) : Reducer(),
            {in_counts_},
            {out_counts_}};
  }

  // Makes the blocking call, which results_test.cc compares with serial code.
  absl::Status Block(Group& group, const CollectiveBuffers& buffers) const {
    const CallShape s = shape();
    return Perform(internal::StateOf(group),
                   {s.collective, s.type, buffers, s.root, s.reducer,
                    s.in_blocks, s.out_blocks},
                   WaitOptions());
  }

 private:
  Collective collective_;
  int root_;
  size_t in_count_ = 0;
  size_t out_count_ = 0;
  std::vector<size_t> in_counts_;
  std::vector<size_t> out_counts_;
};

// Holds the memory of one run, with an input that depends on the rank and on
// `run`. The output lies apart in run 0, in place in run 1, and askew in run 2.
class SampleMemory {
 public:
  SampleMemory(const SampleCall& call, int rank, int run)
      : memory_(call.in_count() + call.out_count() + 1), initial_(run + 0.5) {
    for (size_t i = 0; i < memory_.size(); ++i) {
      memory_[i] = (rank + 1.0) / (static_cast<double>(i) + 3 + run);
    }
    const std::span all(memory_);
    out_ = all.subspan(run == 0 ? call.in_count() : run - 1, call.out_count());
    in_ = call.shape().collective == kBroadcast ? out_
                                                : all.first(call.in_count());
  }

  CollectiveBuffers buffers() const {
    return {std::as_bytes(in_), std::as_writable_bytes(out_), &initial_};
  }
  std::span<const double> out() const { return out_; }

 private:
  std::vector<double> memory_;
  double initial_;
  std::span<double> in_;
  std::span<double> out_;
};

PlannedCollective Plan(const Topology& topology, const CallShape& shape,
                       ArgumentCheck check) {
  PlannedCollective planned;
  Planner planner(topology);
  EXPECT_OK(PlanInto(planned, planner, shape, check));
  return planned;
}

void CheckRunsOfOneSchedule(Group& group, Collective collective, size_t block,
                            ArgumentCheck check) {
  SCOPED_TRACE(absl::StrCat(NameOf(collective), " of ", block,
                            check == ArgumentCheck::kRun ? "" : ", unchecked"));
  ASSERT_OK_AND_ASSIGN(CollectiveContext* const context,
                       CollectiveContext::Of(internal::StateOf(group)));
  const int rank = group.rank().value();
  const SampleCall call(context->topology(), collective, block);
  const PlannedCollective planned =
      Plan(context->topology(), call.shape(), check);
  const SampleMemory runs[] = {
      {call, rank, 0}, {call, rank, 1}, {call, rank, 2}};
  const auto first = std::make_shared<CollectiveOperation>();
  const auto second = std::make_shared<CollectiveOperation>();
  const WaitOptions forever;
  const Deadline wait(forever);

  // Two operations share the schedule, and then the first one runs it again.
  ASSERT_OK(context->Start(first, planned, runs[0].buffers()));
  ASSERT_OK(context->Start(second, planned, runs[1].buffers()));
  ASSERT_OK(context->Await(*first, wait));
  ASSERT_OK(context->Start(first, planned, runs[2].buffers()));
  ASSERT_OK(context->Await(*first, wait));
  EXPECT_TRUE(second->ended());

  for (int run = 0; run < 3; ++run) {
    const SampleMemory expected(call, rank, run);
    ASSERT_OK(call.Block(group, expected.buffers()));
    EXPECT_TRUE(std::ranges::equal(runs[run].out(), expected.out()))
        << "run " << run;
  }
}

std::vector<suite::Setup> ScheduleSetups() {
  std::vector<suite::Setup> setups = {
      {.name = "ThreeHosts", .hosts = 3, .carrier = ""}};
  for (const suite::Setup& setup : suite::AllSetups()) {
    if (setup.simulated) setups.push_back(setup);
  }
  return setups;
}

PCOMM_SUITE_ON(Schedules, ScheduleSetups());

TEST_P(Schedules, OfEveryCollectiveRunAgainOnOtherBuffersWithoutBlocking) {
  for (const int ranks : {1, 4, 5}) {
    if (suite::kSanitized && ranks == 4) continue;
    Run(ranks, {.seeds = 1}, [](Rig& rig) {
      for (int kind = 0; kind <= static_cast<int>(kReduceScatterUneven);
           ++kind) {
        // These sizes reach every algorithm.
        for (const size_t block : {0, 2, 600, 17'001}) {
          for (const auto check : {ArgumentCheck::kSkip, ArgumentCheck::kRun}) {
            CheckRunsOfOneSchedule(rig.world(), static_cast<Collective>(kind),
                                   block, check);
          }
        }
      }
    });
  }
}

// Plans `shape` and starts it on `buffers`; Finish waits for its end.
class StartedCall {
 public:
  StartedCall(Group& group, const CallShape& shape, ArgumentCheck check,
              const CollectiveBuffers& buffers)
      : context_(*CollectiveContext::Of(internal::StateOf(group)).value()),
        planned_(Plan(context_.topology(), shape, check)),
        started_(context_.Start(operation_, planned_, buffers)) {}

  absl::StatusOr<bool> Test() {
    return context_.Await(*operation_, internal::kDoNotWait);
  }
  absl::Status Finish() {
    PCOMM_RETURN_IF_ERROR(started_);
    const WaitOptions forever;
    const Deadline wait(forever);
    return context_.Await(*operation_, wait).status();
  }

 private:
  CollectiveContext& context_;
  const PlannedCollective planned_;
  const std::shared_ptr<CollectiveOperation> operation_ =
      std::make_shared<CollectiveOperation>();
  const absl::Status started_;
};

TEST_P(Schedules, WithoutTheCheckLetARootRunAheadButKeepABarrier) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    ASSERT_OK(Barrier(rig.world()));
    int data[] = {rig.rank() + 7};
    const ElementType& type = ElementType::Of<int>();
    if (rig.rank() == 1) rig.Meet();
    StartedCall broadcast(rig.world(),
                          {kBroadcast, type, sizeof data, sizeof data},
                          ArgumentCheck::kSkip, {BytesOf(data), BytesOf(data)});
    EXPECT_OK(broadcast.Finish());
    StartedCall barrier(rig.world(), {kBarrier, type}, ArgumentCheck::kSkip,
                        {});
    if (rig.rank() == 0) {
      EXPECT_FALSE(barrier.Test().value_or(true));
      rig.Meet();
    }
    EXPECT_OK(barrier.Finish());
    EXPECT_EQ(data[0], 7);
  });
}

TEST_P(Schedules, CheckUnevenCountsAndMeetTheBlockingCall) {
  Run(2, {.seeds = 2}, [](Rig& rig) {
    const ElementType& type = ElementType::Of<int>();
    std::vector<int> in = {rig.rank() + 1}, out(2);
    std::vector<size_t> counts = {1, 1};
    const auto start_and_finish = [&] {
      const CallShape shape = {.collective = kAllGatherUneven,
                               .type = type,
                               .in_size = sizeof(int),
                               .out_size = BytesOf(out).size(),
                               .out_blocks = {counts}};
      return StartedCall(rig.world(), shape, ArgumentCheck::kRun,
                         {BytesOf(in), BytesOf(out)})
          .Finish();
    };
    EXPECT_OK(rig.rank() == 0 ? start_and_finish()
                              : AllGatherUneven(rig.world(), in, out, counts));
    EXPECT_EQ(out, std::vector({1, 2}));
    rig.Meet();
    if (rig.rank() == 0) out.resize(1 + ++counts[1]);
    EXPECT_FAILS(start_and_finish(), kInvalidArgument, "how many elements");
    rig.Meet();
  });
}

TEST_P(Schedules, RefuseBuffersOfAnotherSize) {
  Run(1, {.seeds = 1}, [](Rig& rig) {
    int data[2] = {};
    StartedCall call(rig.world(), {kBroadcast, ElementType::Of<int>(), 4, 4},
                     ArgumentCheck::kRun, {BytesOf(data), BytesOf(data)});
    EXPECT_FAILS(call.Finish(), kInvalidArgument, "8 and 8 bytes",
                 "for 4 and 4");
  });
}

}  // namespace
}  // namespace pcomm::collective_internal
