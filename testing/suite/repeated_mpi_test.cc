// MPI's messages between two hosts: those that repeat are compressed, and those
// of up to 64 KiB need not wait for their receives.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "gtest/gtest.h"
#include "mpi.h"
#include "pcomm/pcomm.h"
#include "pcomm/testing/world.h"
#include "testing/suite/repeated_messages.h"

namespace pcomm::suite {
namespace {

constexpr int kSteps = 50;
constexpr int kMeasuredSteps = 10;

class RepeatedMpiTest : public ::testing::Test {
 protected:
  RepeatedMpiTest() {
    PretendSlowWires(job_);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  }

  template <typename Step>
  void ExpectCompressed(Step take_step) {
    Counters before;
    for (int step = 0; step < kSteps; ++step) {
      if (step == kSteps - kMeasuredSteps) before = CountTagged(job_);
      take_step(step);
    }
    EXPECT_LT(ShareOnTheWire(job_, before), 0.5);
  }

  int peer() const { return 1 - rank_; }

  Job& job_ = testing::CurrentJob();
  int rank_ = 0;
};

TEST_F(RepeatedMpiTest, PersistentRequestsOfAStridedDatatype) {
  constexpr size_t kCount = 20'000;
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(kCount, 1, 2, MPI_DOUBLE, &strided);
  MPI_Type_commit(&strided);
  std::vector<double> out(2 * kCount);
  std::vector<double> in(kCount);
  MPI_Request requests[2];
  MPI_Recv_init(in.data(), kCount, MPI_DOUBLE, peer(), 1, MPI_COMM_WORLD,
                &requests[0]);
  MPI_Send_init(out.data(), 1, strided, peer(), 1, MPI_COMM_WORLD,
                &requests[1]);
  ExpectCompressed([&](int step) {
    const std::vector<double> field = Field(rank_, step, kCount);
    for (size_t i = 0; i < kCount; ++i) out[2 * i] = field[i];
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT_TRUE(in == Field(peer(), step, kCount));
  });
  for (MPI_Request& request : requests) MPI_Request_free(&request);
  MPI_Type_free(&strided);
}

TEST_F(RepeatedMpiTest, BytesOfChangingLengthsThatAreSometimesTruncated) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (const int count : {3000, 12'000}) {
    ExpectCompressed([&](int step) {
      const std::vector<double> out = Field(0, step, count + 10);
      const bool truncates = step % 4 == 0;
      std::vector<double> in(truncates ? 100 : out.size());
      int error_class = 0;
      MPI_Error_class(
          MPI_Sendrecv(out.data(), 8 * count + step, MPI_BYTE, peer(), 2,
                       in.data(), 8 * static_cast<int>(in.size()), MPI_BYTE,
                       peer(), 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
          &error_class);
      EXPECT_EQ(error_class, truncates ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
      in.resize(std::min<size_t>(in.size(), count + step / 8));
      EXPECT_TRUE(std::equal(in.begin(), in.end(), out.begin()));
    });
  }
}

// There are more than the credit allows to go at once, so the later ones are
// transfers.
TEST_F(RepeatedMpiTest, AFloodOfBufferedSendsKeepsItsOrder) {
  constexpr int kMessages = 100;
  constexpr int kCount = 8192;
  MPI_Sendrecv(nullptr, 0, MPI_INT, peer(), 0, nullptr, 0, MPI_INT, peer(), 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  std::vector<std::vector<double>> out(kMessages);
  std::vector<MPI_Request> requests(kMessages);
  for (int i = 0; i < kMessages; ++i) {
    out[i] = Field(0, i, kCount);
    MPI_Isend(out[i].data(), kCount, MPI_DOUBLE, peer(), 3, MPI_COMM_WORLD,
              &requests[i]);
  }
  std::vector<double> in(kCount);
  for (int i = 0; i < kMessages; ++i) {
    MPI_Recv(in.data(), kCount, MPI_DOUBLE, peer(), MPI_ANY_TAG, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    ASSERT_TRUE(in == out[i]) << i;
  }
  MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
}

}  // namespace
}  // namespace pcomm::suite
