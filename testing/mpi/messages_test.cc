#include <array>
#include <chrono>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

// The first size is eager, and the second a transfer.
constexpr std::array<int, 2> kMessageSizes = {3, 100'000};

TEST(MessagesTest, EveryModeOfSendingArrives) {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  for (const int count : kMessageSizes) {
    for (const auto send : {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend}) {
      const Ints out = CountingFrom(RankIn(), count);
      Ints in(count + 1);
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Irecv(in.data(), count + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                MPI_COMM_WORLD, &request);
      MPI_Barrier(MPI_COMM_WORLD);
      send(out.data(), count, MPI_INT, Right(), 5, MPI_COMM_WORLD);
      MPI_Status status;
      MPI_Wait(&request, &status);
      EXPECT_EQ(request, MPI_REQUEST_NULL);
      EXPECT_EQ(status.MPI_SOURCE, Left());
      EXPECT_EQ(status.MPI_TAG, 5);
      in.resize(CountIn(status));
      EXPECT_EQ(in, CountingFrom(Left(), count));
    }
  }
}

TEST(MessagesTest, ASynchronousSendEndsOnlyOnceItIsMatched) {
  int word = 1;
  int flag = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Issend(&word, 1, MPI_INT, Right(), 0, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  EXPECT_EQ(flag, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  int got = 0;
  MPI_Recv(&got, 1, MPI_INT, Left(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  while (flag == 0) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
}

TEST(MessagesTest, AShortBufferTakesTheFrontAndConsumesTheMessage) {
  ReturnErrors();
  for (const int count : kMessageSizes) {
    for (const bool is_posted : {true, false}) {
      const Ints out = CountingFrom(1, count);
      Ints in(3, -1);
      std::array<MPI_Request, 2> requests = {};
      const auto post = [&] {
        MPI_Irecv(in.data(), 2, MPI_INT, Left(), 0, MPI_COMM_WORLD,
                  &requests[1]);
      };
      if (is_posted) post();
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Isend(out.data(), count, MPI_INT, Right(), 0, MPI_COMM_WORLD,
                &requests[0]);
      if (!is_posted) {
        MPI_Probe(Left(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        post();
      }
      std::array<MPI_Status, 2> statuses = {};
      EXPECT_EQ(MPI_Waitall(2, requests.data(), statuses.data()),
                MPI_ERR_IN_STATUS);
      EXPECT_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
      EXPECT_EQ(ClassOf(statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);
      EXPECT_EQ(in, (Ints{1, 2, -1}));
      int flag = 0;
      MPI_Iprobe(Left(), 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
      EXPECT_EQ(flag, 0);
    }
  }
}

TEST(MessagesTest, ATruncationOutlastsTheWaitForTheSendOfASendrecv) {
  ReturnErrors();
  const Ints out(100'000, 7);
  const int count = static_cast<int>(out.size());
  Ints in(out.size());
  if (RankIn() == 0) {
    EXPECT_EQ(
        ClassOf(MPI_Sendrecv(out.data(), count, MPI_INT, 1, 0, in.data(), 1,
                             MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)),
        MPI_ERR_TRUNCATE);
  } else if (RankIn() == 1) {
    MPI_Ssend(out.data(), 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(in.data(), count, MPI_INT, 0, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    EXPECT_EQ(in, out);
  }
}

// With the checks on, the others ask the late rank what it waits for, after a
// quarter of a second. It leaves before their questions are through.
TEST(MessagesTest, ARankThatComesLateToTheEndLosesNobodysMessage) {
  if (RankIn() == 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(260));
  EXPECT_EQ(MPI_Finalize(), MPI_SUCCESS);
}

TEST(MessagesTest, ABufferedSendNeedsRoom) {
  ReturnErrors();
  const Ints out(100'000);
  std::vector<char> buffer(out.size() * sizeof(int) + MPI_BSEND_OVERHEAD);
  MPI_Buffer_attach(buffer.data(), static_cast<int>(buffer.size()));
  EXPECT_EQ(
      MPI_Bsend(out.data(), 100'000, MPI_INT, RankIn(), 0, MPI_COMM_WORLD),
      MPI_SUCCESS);
  EXPECT_EQ(
      ClassOf(MPI_Bsend(out.data(), 1, MPI_INT, RankIn(), 0, MPI_COMM_WORLD)),
      MPI_ERR_BUFFER);
  Ints in(out.size());
  MPI_Recv(in.data(), 100'000, MPI_INT, RankIn(), 0, MPI_COMM_WORLD,
           MPI_STATUS_IGNORE);
  void* address = nullptr;
  int size = 0;
  MPI_Buffer_detach(static_cast<void*>(&address), &size);
  EXPECT_EQ(address, buffer.data());
  EXPECT_EQ(size, buffer.size());
}

TEST(MessagesTest, PersistentRequestsOutliveTheirDatatypeAndCommunicator) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Datatype spaced = SpacedInt();
  Ints out(4);
  Ints in(2);
  std::array<MPI_Request, 2> requests = {};
  MPI_Recv_init(in.data(), 2, MPI_INT, Left(), 0, comm, &requests[0]);
  MPI_Send_init(out.data(), 2, spaced, Right(), 0, comm, &requests[1]);
  MPI_Type_free(&spaced);
  MPI_Comm_free(&comm);
  for (int step = 0; step < 3; ++step) {
    std::iota(out.begin(), out.end(), step);
    MPI_Startall(2, requests.data());
    for (int left = 2, index = 0; left > 0; --left)
      MPI_Waitany(2, requests.data(), &index, MPI_STATUS_IGNORE);
    EXPECT_EQ(in, (Ints{step, step + 2}));
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

TEST(MessagesTest, AFreedSendGoesOnAndAMatchedMessageIsNobodyElses) {
  const Ints out = CountingFrom(RankIn(), 100'000);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(out.data(), 100'000, MPI_INT, Right(), 3, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status;
  MPI_Mprobe(MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, &message, &status);
  int flag = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  EXPECT_EQ(flag, 0);
  Ints in(CountIn(status));
  MPI_Mrecv(in.data(), CountIn(status), MPI_INT, &message, MPI_STATUS_IGNORE);
  EXPECT_EQ(in, CountingFrom(Left(), 100'000));
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST(MessagesTest,
     AReceiveCanBePolledAndCancelledAfterTheOthersHaveFreedTheCommunicator) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  int word = 0;
  MPI_Sendrecv_replace(&word, 1, MPI_INT, Right(), 0, Left(), 0, comm,
                       MPI_STATUS_IGNORE);
  if (RankIn() != 0) MPI_Comm_free(&comm);
  MPI_Barrier(MPI_COMM_WORLD);
  if (RankIn() != 0) return;
  for (const int source : {Left(), MPI_ANY_SOURCE}) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&word, 1, MPI_INT, source, 0, comm, &request);
    int flag = 0;
    for (int poll = 0; poll < 100 && flag == 0; ++poll)
      MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    ASSERT_EQ(flag, 0);
    MPI_Cancel(&request);
    MPI_Status status;
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    EXPECT_EQ(flag, 1);
  }
  MPI_Comm_free(&comm);
}

TEST(MessagesTest, ACancelledSendToOneselfHasEndedAtOnce) {
  const int word = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Issend(&word, 1, MPI_INT, RankIn(), 0, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  int flag = 0;
  MPI_Status status;
  MPI_Test(&request, &flag, &status);
  ASSERT_EQ(flag, 1);
  MPI_Test_cancelled(&status, &flag);
  EXPECT_EQ(flag, 1);
}

// This is how a program finds out who sends to it: by synchronous sends, probes
// and a barrier.
TEST(MessagesTest, ASparseExchangeEndsWhileOnlyProbingAndTesting) {
  const int own = RankIn();
  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Issend(&own, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &send);
  Ints senders;
  for (int is_done = 0, flag = 0; is_done == 0;) {
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, &status);
    if (flag != 0)
      MPI_Recv(&senders.emplace_back(), 1, MPI_INT, status.MPI_SOURCE, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (barrier != MPI_REQUEST_NULL) {
      MPI_Test(&barrier, &is_done, MPI_STATUS_IGNORE);
    } else if (MPI_Test(&send, &flag, MPI_STATUS_IGNORE); flag != 0) {
      MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    }
  }
  EXPECT_THAT(senders, ::testing::UnorderedElementsAreArray(
                           CountingFrom(0, own == 0 ? SizeOf() : 0)));
}

TEST(MessagesTest, ThreadsWaitSideBySide) {
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int tag = 0; tag < 3; ++tag) {
    threads.emplace_back([tag] {
      for (int step = 0; step < 50; ++step) {
        int word = step + tag;
        MPI_Sendrecv_replace(&word, 1, MPI_INT, Right(), tag, Left(), tag,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT_EQ(word, step + tag);
      }
    });
  }
}

TEST(MessagesTest, AnotherThreadCompletesAGeneralizedRequest) {
  int frees = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Grequest_start(
      [](void* /*frees*/, MPI_Status* status) {
        return MPI_Status_set_elements(status, MPI_INT, 4);
      },
      [](void* count) { return ++*static_cast<int*>(count) * 0; }, nullptr,
      &frees, &request);
  const std::jthread completer(MPI_Grequest_complete, request);
  MPI_Status status;
  MPI_Wait(&request, &status);
  EXPECT_EQ(CountIn(status), 4);
  EXPECT_EQ(frees, 1);
}

}  // namespace
}  // namespace pcomm::mpi_test
