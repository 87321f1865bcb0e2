#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "pcomm/testing/world.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// So many ints travel in a message of their own, and not in a batch.
constexpr int kManyInts = 20000;

// Holds a window of zeroed ints on all ranks, and frees it.
class IntWindow {
 public:
  IntWindow(int flavor, int count) : own_(count), firsts_(SizeOf()) {
    const MPI_Aint size = count * MPI_Aint{sizeof(int)};
    if (flavor == MPI_WIN_FLAVOR_ALLOCATE) {
      MPI_Win_allocate(size, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD,
                       static_cast<void*>(&data_), &win_);
      std::fill_n(data_, count, 0);
    } else if (flavor == MPI_WIN_FLAVOR_CREATE) {
      MPI_Win_create(data_, size, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD,
                     &win_);
    } else {
      MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win_);
      MPI_Win_attach(win_, data_, size);
      MPI_Get_address(data_, &firsts_[RankIn()]);
      step_ = sizeof(int);
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, firsts_.data(), 1, MPI_AINT,
                  MPI_COMM_WORLD);
  }
  IntWindow(const IntWindow&) = delete;
  IntWindow& operator=(const IntWindow&) = delete;
  ~IntWindow() { MPI_Win_free(&win_); }

  MPI_Win get() const { return win_; }
  int* data() const { return data_; }
  Ints contents() const { return {data_, data_ + own_.size()}; }

  // Returns the displacement of an int at a rank.
  MPI_Aint At(int rank, int index) const {
    return firsts_[rank] + index * step_;
  }

  int Put(const Ints& values, int rank, int index) const {
    const int count = static_cast<int>(values.size());
    return MPI_Put(values.data(), count, MPI_INT, rank, At(rank, index), count,
                   MPI_INT, win_);
  }
  int Get(Ints& values, int rank, int index) const {
    const int count = static_cast<int>(values.size());
    return MPI_Get(values.data(), count, MPI_INT, rank, At(rank, index), count,
                   MPI_INT, win_);
  }

  // Adds to rank 0's first int, and returns what that was.
  int FetchAndAdd(int more) const {
    int before = 0;
    MPI_Fetch_and_op(&more, &before, MPI_INT, 0, At(0, 0), MPI_SUM, win_);
    MPI_Win_flush(0, win_);
    return before;
  }

 private:
  Ints own_;
  int* data_ = own_.data();
  std::vector<MPI_Aint> firsts_;
  MPI_Aint step_ = 1;
  MPI_Win win_ = MPI_WIN_NULL;
};

MPI_Group GroupOfOne(int rank) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group one = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &rank, &one);
  MPI_Group_free(&world);
  return one;
}

// The parameter is the window's flavor.
class WindowsTest : public ::testing::TestWithParam<int> {};

INSTANTIATE_TEST_SUITE_P(Flavors, WindowsTest,
                         ::testing::Values(MPI_WIN_FLAVOR_CREATE,
                                           MPI_WIN_FLAVOR_ALLOCATE,
                                           MPI_WIN_FLAVOR_DYNAMIC));

TEST_P(WindowsTest, PutsAndGetsOfEverySizeEndAtAFence) {
  const IntWindow window(GetParam(), kManyInts);
  for (const int count : {0, 1, 2040, 2048, 2049, kManyInts}) {
    const Ints sent = CountingFrom(RankIn() + count, count);
    Ints got(count);
    MPI_Win_fence(0, window.get());
    window.Put(sent, Right(), 0);
    MPI_Win_fence(0, window.get());
    EXPECT_EQ(Ints(window.data(), window.data() + count),
              CountingFrom(Left() + count, count));
    window.Get(got, Right(), 0);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window.get());
    EXPECT_EQ(got, sent);
  }
}

TEST_P(WindowsTest, BothEndsMayHaveLayouts) {
  // The target's layout is irregular, and too long for a batch.
  constexpr int kCount = 3000;
  Ints places(kCount);
  for (int i = 0; i < kCount; ++i) places[i] = 3 * (kCount - 1 - i) + i % 2;
  MPI_Datatype scattered = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(kCount, 1, places.data(), MPI_INT, &scattered);
  MPI_Type_commit(&scattered);
  MPI_Datatype spaced = SpacedInt();
  const IntWindow window(GetParam(), 3 * kCount);
  const Ints sent = CountingFrom(1, 2 * kCount);
  Ints before(size_t{2} * kCount);
  const MPI_Aint at = window.At(Right(), 0);
  MPI_Win_fence(0, window.get());
  MPI_Put_c(sent.data(), kCount, spaced, Right(), at, 1, scattered,
            window.get());
  MPI_Win_fence(0, window.get());
  MPI_Get_accumulate(sent.data(), kCount, spaced, before.data(), kCount, spaced,
                     Right(), at, 1, scattered, MPI_SUM, window.get());
  MPI_Type_free(&spaced);
  MPI_Type_free(&scattered);
  MPI_Win_fence(0, window.get());
  Ints expected(size_t{3} * kCount);
  Ints expected_before(before.size());
  for (size_t i = 0; i < kCount; ++i) {
    expected[places[i]] = 2 * sent[2 * i];
    expected_before[2 * i] = sent[2 * i];
  }
  EXPECT_EQ(window.contents(), expected);
  EXPECT_EQ(before, expected_before);
}

TEST_P(WindowsTest, AtomicAccessesOfOneOriginKeepTheirOrder) {
  const IntWindow window(GetParam(), kManyInts);
  const Ints sevens(kManyInts, 7);
  const int three = 3;
  const int expected = 21;
  int before = 0;
  const MPI_Aint at = window.At(Right(), 0);
  MPI_Win_fence(0, window.get());
  MPI_Accumulate(sevens.data(), kManyInts, MPI_INT, Right(), at, kManyInts,
                 MPI_INT, MPI_REPLACE, window.get());
  MPI_Accumulate(&three, 1, MPI_INT, Right(), at, 1, MPI_INT, MPI_PROD,
                 window.get());
  MPI_Compare_and_swap(&three, &expected, &before, MPI_INT, Right(), at,
                       window.get());
  // Programs pass one buffer for the operand and the result.
  int both = 4;
  MPI_Fetch_and_op(&both, &both, MPI_INT, Right(), window.At(Right(), 1),
                   MPI_SUM, window.get());
  MPI_Win_fence(0, window.get());
  EXPECT_EQ(before, 21);
  EXPECT_EQ(both, 7);
  EXPECT_EQ(window.data()[1], 11);
  EXPECT_EQ(window.data()[0], 3);
  EXPECT_EQ(window.data()[kManyInts - 1], 7);
}

TEST_P(WindowsTest, ThreadsOfAllRanksDrawDistinctNumbers) {
  constexpr int kEach = 40;
  const IntWindow window(GetParam(), 1);
  Ints drawn(size_t{2} * kEach);
  const auto draw = [&](int first) {
    for (int i = first; i < first + kEach; ++i)
      drawn[i] = window.FetchAndAdd(1);
  };
  MPI_Win_lock_all(0, window.get());
  std::thread other(draw, kEach);
  draw(0);
  other.join();
  MPI_Win_unlock_all(window.get());
  Ints all(drawn.size() * SizeOf());
  MPI_Allgather(drawn.data(), 2 * kEach, MPI_INT, all.data(), 2 * kEach,
                MPI_INT, MPI_COMM_WORLD);
  std::ranges::sort(all);
  EXPECT_EQ(all, CountingFrom(0, 2 * kEach * SizeOf()));
}

TEST_P(WindowsTest, AnExclusiveLockKeepsWritersAndReadersOut) {
  constexpr int kRounds = 10;
  const IntWindow window(GetParam(), kManyInts);
  Ints values(kManyInts);
  for (int round = 0; round < kRounds; ++round) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.get());
    window.Get(values, 0, 0);
    MPI_Win_flush_local(0, window.get());
    for (int& value : values) ++value;
    window.Put(values, 0, 0);
    MPI_Win_unlock(0, window.get());
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.get());
    window.Get(values, 0, 0);
    MPI_Win_unlock(0, window.get());
    EXPECT_EQ(values, Ints(kManyInts, values[0]));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (RankIn() == 0) {
    EXPECT_EQ(window.contents(), Ints(kManyInts, kRounds * SizeOf()));
  }
}

TEST_P(WindowsTest, ATargetServesWhileItWaitsOrPolls) {
  const IntWindow window(GetParam(), 1);
  const int last = SizeOf() - 1;
  MPI_Win_lock_all(0, window.get());
  if (RankIn() == 0) {
    MPI_Recv(nullptr, 0, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT_GE(window.FetchAndAdd(0), 1);
    while (window.FetchAndAdd(0) < 3) {
    }
  } else if (RankIn() == last) {
    EXPECT_EQ(window.FetchAndAdd(1), 0);
    MPI_Ssend(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    EXPECT_EQ(window.FetchAndAdd(2), 1);
  }
  MPI_Win_unlock_all(window.get());
}

TEST_P(WindowsTest, NoAccessLandsBeforeItsTargetHasPosted) {
  const IntWindow window(GetParam(), kManyInts);
  MPI_Group left = GroupOfOne(Left());
  MPI_Group right = GroupOfOne(Right());
  for (int round = 1; round <= 6; ++round) {
    const Ints sent(round % 3 == 0 ? kManyInts : 1, round);
    MPI_Win_start(right, 0, window.get());
    std::fill_n(window.data(), kManyInts, -1);
    MPI_Win_post(left, 0, window.get());
    window.Put(sent, Right(), 0);
    MPI_Win_complete(window.get());
    for (int is_over = 0; round % 2 == 0 && is_over == 0;)
      MPI_Win_test(window.get(), &is_over);
    if (round % 2 == 1) MPI_Win_wait(window.get());
    EXPECT_EQ(Ints(window.data(), window.data() + sent.size()), sent);
  }
  MPI_Group_free(&left);
  MPI_Group_free(&right);
}

TEST_P(WindowsTest, ARequestEndsWhenItsBufferIsFree) {
  const IntWindow window(GetParam(), kManyInts);
  const MPI_Aint at = window.At(Right(), 0);
  Ints values = CountingFrom(0, kManyInts);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock(MPI_LOCK_SHARED, Right(), 0, window.get());
  MPI_Raccumulate(values.data(), kManyInts, MPI_INT, Right(), at, kManyInts,
                  MPI_INT, MPI_SUM, window.get(), &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  std::ranges::fill(values, -1);
  MPI_Win_flush_all(window.get());
  MPI_Rget(values.data(), kManyInts, MPI_INT, Right(), at, kManyInts, MPI_INT,
           window.get(), &request);
  for (int has_ended = 0; has_ended == 0;)
    MPI_Test(&request, &has_ended, MPI_STATUS_IGNORE);
  EXPECT_EQ(values, CountingFrom(0, kManyInts));
  MPI_Win_unlock(Right(), window.get());
}

TEST_P(WindowsTest, AnAccessOutsideTheWindowIsRefusedAndChangesNothing) {
  const IntWindow window(GetParam(), kManyInts);
  MPI_Win_set_errhandler(window.get(), MPI_ERRORS_RETURN);
  // The target of a dynamic window refuses, and so the flush tells.
  const auto class_of = [&](int code) {
    return ClassOf(code != MPI_SUCCESS ? code
                                       : MPI_Win_flush(Right(), window.get()));
  };
  Ints many(kManyInts, 5);
  Ints two(2, 5);
  MPI_Datatype spaced = SpacedInt();
  MPI_Win_lock_all(0, window.get());
  EXPECT_EQ(class_of(window.Put(many, Right(), 1)), MPI_ERR_RMA_RANGE);
  EXPECT_EQ(class_of(window.Put(two, Right(), -1)), MPI_ERR_RMA_RANGE);
  EXPECT_EQ(class_of(window.Get(many, Right(), 1)), MPI_ERR_RMA_RANGE);
  EXPECT_EQ(class_of(MPI_Accumulate(two.data(), 2, MPI_INT, Right(),
                                    window.At(Right(), kManyInts - 2), 2,
                                    spaced, MPI_SUM, window.get())),
            MPI_ERR_RMA_RANGE);
  EXPECT_EQ(class_of(MPI_Put(two.data(), 2, MPI_INT, Right(), INT64_MAX - 1, 2,
                             MPI_INT, window.get())),
            MPI_ERR_RMA_RANGE);
  MPI_Request request = MPI_REQUEST_NULL;
  int code = MPI_Rget(two.data(), 2, MPI_INT, Right(), window.At(Right(), -1),
                      2, MPI_INT, window.get(), &request);
  if (code == MPI_SUCCESS) code = MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(ClassOf(code), MPI_ERR_RMA_RANGE);
  EXPECT_THAT(many, Each(5));
  EXPECT_EQ(window.Get(many, Right(), 0), MPI_SUCCESS);
  EXPECT_EQ(MPI_Win_unlock_all(window.get()), MPI_SUCCESS);
  EXPECT_THAT(many, Each(0));
  MPI_Type_free(&spaced);
}

// The last rank fails while it holds a lock, as one does that ends without a
// goodbye.
TEST_P(WindowsTest, TheDeathOfALocksHolderIsAnErrorForThoseThatWait) {
  const IntWindow window(GetParam(), 1);
  MPI_Win_set_errhandler(window.get(), MPI_ERRORS_RETURN);
  ReturnErrors();
  const int last = SizeOf() - 1;
  if (RankIn() == last) {
    ASSERT_EQ(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.get()),
              MPI_SUCCESS);
    for (int rank = 0; rank < last; ++rank)
      MPI_Ssend(nullptr, 0, MPI_INT, rank, 0, MPI_COMM_WORLD);
    for (int rank = 0; rank < last; ++rank)
      MPI_Recv(nullptr, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(nullptr, 0, MPI_INT, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(nullptr, 0, MPI_INT, last, 0, MPI_COMM_WORLD);
    EXPECT_EQ(ClassOf(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.get())),
              MPIX_ERR_PROC_FAILED);
    EXPECT_EQ(ClassOf(MPI_Win_fence(0, window.get())), MPIX_ERR_PROC_FAILED);
  }
  // No rank can leave this job in good order.
  const Job abandoned = std::move(testing::CurrentJob());
}

TEST(WindowRulesTest, ACallInTheWrongEpochNamesTheCause) {
  const IntWindow window(MPI_WIN_FLAVOR_ALLOCATE, 1);
  MPI_Win win = window.get();
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  const auto expect_refusal = [](int code, const char* cause) {
    EXPECT_EQ(ClassOf(code), MPI_ERR_RMA_SYNC);
    EXPECT_THAT(TextOf(code), HasSubstr(cause));
  };
  const Ints one = {1};
  expect_refusal(window.Put(one, Right(), 0), "no access epoch is open");
  expect_refusal(MPI_Win_unlock(0, win), "has not locked rank 0");
  expect_refusal(MPI_Win_flush_all(win), "has locked no rank");
  expect_refusal(MPI_Win_complete(win), "no epoch of MPI_Win_start");
  expect_refusal(MPI_Win_wait(win), "no epoch of MPI_Win_post");
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
  expect_refusal(window.Put(one, 1, 0), "has not locked rank 1");
  expect_refusal(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), "already");
  expect_refusal(MPI_Win_fence(0, win), "call MPI_Win_unlock first");
  expect_refusal(MPI_Win_free(&win), "call MPI_Win_unlock first");
  MPI_Win_unlock(0, win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  expect_refusal(window.Put(one, Right(), 0), "no access epoch is open");
  EXPECT_THAT(window.contents(), ElementsAre(0));
}

TEST(WindowRulesTest, ABadArgumentHasItsClass) {
  const IntWindow window(MPI_WIN_FLAVOR_CREATE, 4);
  MPI_Win win = window.get();
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  ReturnErrors();
  std::array<double, 2> reals = {};
  void* const data = reals.data();
  EXPECT_EQ(ClassOf(MPI_Win_lock(-1, 0, 0, win)), MPI_ERR_LOCKTYPE);
  EXPECT_EQ(ClassOf(MPI_Win_fence(-1, win)), MPI_ERR_ASSERT);
  EXPECT_EQ(ClassOf(MPI_Win_attach(win, data, 8)), MPI_ERR_RMA_FLAVOR);
  MPI_Win_fence(0, win);
  EXPECT_EQ(ClassOf(MPI_Put(data, 1, MPI_INT, 99, 0, 1, MPI_INT, win)),
            MPI_ERR_RANK);
  EXPECT_EQ(ClassOf(MPI_Put(data, 2, MPI_INT, 0, 0, 1, MPI_INT, win)),
            MPI_ERR_TRUNCATE);
  EXPECT_EQ(ClassOf(MPI_Accumulate(data, 1, MPI_FLOAT, 0, 0, 1, MPI_INT,
                                   MPI_SUM, win)),
            MPI_ERR_TYPE);
  EXPECT_EQ(ClassOf(MPI_Fetch_and_op(data, &reals[1], MPI_DOUBLE, 0, 0, MPI_BOR,
                                     win)),
            MPI_ERR_OP);
  EXPECT_EQ(ClassOf(MPI_Compare_and_swap(data, data, &reals[1], MPI_DOUBLE, 0,
                                         0, win)),
            MPI_ERR_TYPE);
  MPI_Win_fence(0, win);
  MPI_Win other = MPI_WIN_NULL;
  EXPECT_EQ(ClassOf(MPI_Win_create(data, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                                   &other)),
            MPI_ERR_SIZE);
  EXPECT_EQ(ClassOf(MPI_Win_create(data, 8, 0, MPI_INFO_NULL, MPI_COMM_WORLD,
                                   &other)),
            MPI_ERR_DISP);
  EXPECT_EQ(ClassOf(MPI_Win_sync(other)), MPI_ERR_WIN);
}

TEST(WindowRulesTest, OneRanksLackOfMemoryFailsAll) {
  ReturnErrors();
  void* base = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  EXPECT_EQ(ClassOf(MPI_Win_allocate(RankIn() == 1 ? INT64_MAX : 8, 1,
                                     MPI_INFO_NULL, MPI_COMM_WORLD,
                                     static_cast<void*>(&base), &win)),
            MPI_ERR_NO_MEM);
  EXPECT_EQ(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
}

TEST(WindowRulesTest, AnEmptyPartThatStandsAloneHasNoAddress) {
  void* base = static_cast<void*>(&base);
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(RankIn() % 2, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                   static_cast<void*>(&base), &win);
  EXPECT_EQ(base == nullptr, RankIn() % 2 == 0);
  MPI_Win_free(&win);
}

TEST(WindowRulesTest, PairsAreCombinedWhereverTheyLie) {
  struct Pair {
    double value;
    int rank;
  };
  std::array<std::byte, 1 + sizeof(Pair)> memory = {};
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(memory.data(), memory.size(), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                 &win);
  Pair pair = {RankIn() == 0 ? 0.5 : 2.5, RankIn()};
  MPI_Win_fence(0, win);
  MPI_Accumulate(&pair, 1, MPI_DOUBLE_INT, 0, 1, 1, MPI_DOUBLE_INT, MPI_MAXLOC,
                 win);
  MPI_Win_fence(0, win);
  MPI_Fetch_and_op(nullptr, &pair, MPI_DOUBLE_INT, 0, 1, MPI_NO_OP, win);
  MPI_Win_fence(0, win);
  EXPECT_EQ(pair.value, 2.5);
  EXPECT_EQ(pair.rank, 1);
  MPI_Win_free(&win);
}

TEST(WindowRulesTest, ALayoutMaySpanAttachmentsButNotOutlastThem) {
  std::array<int, 3> words = {};
  std::vector<MPI_Aint> addresses(SizeOf());
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_attach(win, &words[0], sizeof(int));
  MPI_Win_attach(win, &words[2], sizeof(int));
  EXPECT_EQ(ClassOf(MPI_Win_attach(win, &words[1], 2 * sizeof(int))),
            MPI_ERR_RMA_ATTACH);
  EXPECT_EQ(ClassOf(MPI_Win_detach(win, &words[1])), MPI_ERR_BASE);
  MPI_Get_address(words.data(), &addresses[RankIn()]);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, addresses.data(), 1, MPI_AINT,
                MPI_COMM_WORLD);
  MPI_Datatype spaced = SpacedInt();
  const auto put = [&](const Ints& two) {
    MPI_Win_fence(0, win);
    MPI_Put(two.data(), 2, MPI_INT, Right(), addresses[Right()], 2, spaced,
            win);
    return MPI_Win_fence(0, win);
  };
  EXPECT_EQ(put({1, 2}), MPI_SUCCESS);
  MPI_Win_detach(win, &words[2]);
  EXPECT_THAT(TextOf(put({3, 4})), HasSubstr("has not attached"));
  EXPECT_THAT(words, ElementsAre(1, 0, 2));
  MPI_Type_free(&spaced);
  MPI_Win_free(&win);
}

TEST(WindowRulesTest, SharedPartsFollowEachOtherUnlessGapsAreAllowed) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                      &host);
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  for (const bool allows_gaps : {false, true}) {
    MPI_Info_set(info, "alloc_shared_noncontig", allows_gaps ? " True" : "no");
    int* own = nullptr;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_allocate_shared(sizeof(int), sizeof(int), info, host,
                            static_cast<void*>(&own), &win);
    *own = RankIn(host);
    MPI_Win_fence(0, win);
    for (int rank = 0; rank < SizeOf(host); ++rank) {
      MPI_Aint size = 0;
      int unit = 0;
      int* theirs = nullptr;
      MPI_Win_shared_query(win, rank, &size, &unit,
                           static_cast<void*>(&theirs));
      EXPECT_EQ(size, MPI_Aint{sizeof(int)});
      EXPECT_EQ(*theirs, rank);
      EXPECT_EQ(theirs - own, (rank - *own) * (allows_gaps ? 1024 : 1));
    }
    MPI_Win_free(&win);
  }
  if (SizeOf(host) < SizeOf()) {
    ReturnErrors();
    void* base = nullptr;
    MPI_Win win = MPI_WIN_NULL;
    EXPECT_EQ(ClassOf(MPI_Win_allocate_shared(8, 1, info, MPI_COMM_WORLD,
                                              static_cast<void*>(&base), &win)),
              MPI_ERR_RMA_SHARED);
  }
  MPI_Info_free(&info);
  MPI_Comm_free(&host);
}

// The target makes no call, so nothing but a neighbour's store can end its
// loop.
TEST(WindowRulesTest, AnAllocatedWindowNeedsNoHelpFromATargetOnItsHost) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                      &host);
  int* own = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, host,
                   static_cast<void*>(&own), &win);
  *own = 0;
  MPI_Barrier(host);
  const int one = 1;
  if (RankIn(host) > 0) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock(0, win);
  } else {
    const int origins = SizeOf(host) - 1;
    while (std::atomic_ref(*own) < origins) std::this_thread::yield();
    EXPECT_EQ(*own, origins);
  }
  MPI_Win_free(&win);
  MPI_Comm_free(&host);
}

int CountDeletion(MPI_Win /*win*/, int /*keyval*/, void* count,
                  void* /*state*/) {
  ++*static_cast<int*>(count);
  return MPI_SUCCESS;
}

MPI_Win blamed_window = MPI_WIN_NULL;
void NoteWindow(MPI_Win* win, int* /*code*/, ...) { blamed_window = *win; }

TEST(WindowRulesTest, AWindowHasAttributesANameHintsAndAHandler) {
  int deletions = 0;
  int keyval = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, CountDeletion, &keyval, nullptr);
  {
    const IntWindow window(MPI_WIN_FLAVOR_ALLOCATE, 3);
    MPI_Win win = MPI_Win_f2c(MPI_Win_c2f(window.get()));
    int flag = 0;
    const auto attribute = [&](int key) {
      void* value = nullptr;
      MPI_Win_get_attr(win, key, static_cast<void*>(&value), &flag);
      return value;
    };
    MPI_Win_set_attr(win, keyval, &deletions);
    EXPECT_EQ(attribute(keyval), &deletions);
    EXPECT_EQ(attribute(MPI_WIN_BASE), window.data());
    EXPECT_EQ(*static_cast<MPI_Aint*>(attribute(MPI_WIN_SIZE)), 12);
    EXPECT_EQ(*static_cast<int*>(attribute(MPI_WIN_DISP_UNIT)), 4);
    EXPECT_EQ(*static_cast<int*>(attribute(MPI_WIN_CREATE_FLAVOR)),
              MPI_WIN_FLAVOR_ALLOCATE);
    EXPECT_EQ(*static_cast<int*>(attribute(MPI_WIN_MODEL)), MPI_WIN_UNIFIED);

    char text[MPI_MAX_OBJECT_NAME];
    int length = 0;
    MPI_Win_set_name(win, "grid");
    MPI_Win_get_name(win, text, &length);
    EXPECT_STREQ(text, "grid");

    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    MPI_Win_get_info(win, &info);
    length = sizeof text;
    MPI_Info_get_string(info, "accumulate_ordering", &length, text, &flag);
    EXPECT_STREQ(text, "none");
    MPI_Info_free(&info);

    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Win_create_errhandler(NoteWindow, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_complete(win);
    EXPECT_EQ(blamed_window, win);
  }
  EXPECT_EQ(deletions, 1);
  MPI_Win_free_keyval(&keyval);
}

TEST(WindowRulesTest, TheNullRankMeansTheFirstPartEvenIfThatIsOutOfReach) {
  Ints own(1 + RankIn());
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(own.data(), std::ssize(own), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                 &win);
  const auto size_at = [&](int rank) {
    MPI_Aint size = -1;
    int unit = 0;
    void* base = nullptr;
    MPI_Win_shared_query(win, rank, &size, &unit, static_cast<void*>(&base));
    return size;
  };
  EXPECT_EQ(size_at(MPI_PROC_NULL), size_at(0));
  MPI_Win_free(&win);
}

}  // namespace
}  // namespace pcomm::mpi_test
