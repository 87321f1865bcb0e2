#include "pcomm/base/record_socket.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/base/wire.h"
#include "testing/suite/matchers.h"

namespace pcomm::internal {
namespace {

constexpr size_t kLimit = 100'000;

// A descriptor that can be told from others by reading it.
std::vector<Descriptor> Counter(unsigned value) {
  std::vector<Descriptor> descriptors;
  descriptors.emplace_back(eventfd(value, 0));
  return descriptors;
}

class RecordSocketTest : public ::testing::Test {
 protected:
  void SetUp() override {
    int fds[2];
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    writer_.Adopt(Descriptor(fds[0]));
    reader_.Adopt(Descriptor(fds[1]));
  }

  std::string Next() {
    const auto record = reader_.Read();
    return std::string(record.ok() ? record->value_or("(none)")
                                   : record.status().message());
  }

  void WriteRaw(std::string_view bytes) {
    ASSERT_EQ(write(writer_.socket().get(), bytes.data(), bytes.size()),
              std::ssize(bytes));
  }

  RecordSocket writer_{kLimit};
  RecordSocket reader_{kLimit};
};

TEST_F(RecordSocketTest, ARecordAppearsOnlyWhenItIsWhole) {
  for (const char byte : ToWire(std::string_view("whole"))) {
    EXPECT_EQ(Next(), "(none)");
    WriteRaw({&byte, 1});
  }
  EXPECT_EQ(Next(), "whole");
}

TEST_F(RecordSocketTest, WhatTheSocketCannotTakeWaitsAndKeepsItsOrder) {
  const auto record = [](int i) {
    return std::string(i * 1000, static_cast<char>(i));
  };
  for (int i = 0; i <= 100; ++i) writer_.Queue(record(i));
  ASSERT_OK(writer_.Write());
  EXPECT_TRUE(writer_.has_backlog());
  for (int i = 0; i <= 100;) {
    ASSERT_OK(writer_.Write());
    ASSERT_OK_AND_ASSIGN(const auto next, reader_.Read());
    if (next.has_value()) {
      ASSERT_TRUE(*next == record(i++)) << i;
    }
  }
  EXPECT_FALSE(writer_.has_backlog());
  EXPECT_EQ(writer_.bytes_written(), writer_.bytes_queued());
}

TEST_F(RecordSocketTest, DescriptorsComeWithTheirRecordsAndCloseOnExec) {
  for (unsigned i = 1; i <= 20; ++i) {
    writer_.Queue("plain");
    writer_.Queue("laden", Counter(i));
  }
  ASSERT_OK(writer_.Write());
  for (unsigned i = 1; i <= 20; ++i) {
    ASSERT_EQ(Next(), "plain");
    ASSERT_EQ(Next(), "laden");
    const Descriptor taken = reader_.TakeDescriptor();
    eventfd_t value = 0;
    ASSERT_EQ(eventfd_read(taken.get(), &value), 0);
    EXPECT_EQ(value, i);
    EXPECT_EQ(fcntl(taken.get(), F_GETFD), FD_CLOEXEC);
  }
  EXPECT_FALSE(reader_.TakeDescriptor().valid());
}

TEST_F(RecordSocketTest, DescriptorsThatNobodyTakesDoNotPileUp) {
  for (int i = 0; i < 5; ++i) writer_.Queue("laden", Counter(1));
  ASSERT_OK(writer_.Write());
  for (int i = 0; i < 4; ++i) ASSERT_EQ(Next(), "laden");
  EXPECT_FAILS(reader_.Read(), kDataLoss, "descriptors");
}

TEST_F(RecordSocketTest, ALengthOverTheLimitIsRefusedAtOnce) {
  WriteRaw(ToWire(uint32_t{kLimit + 1}));
  EXPECT_FAILS(reader_.Read(), kDataLoss, "100001", "100000");
}

TEST_F(RecordSocketTest, APeerThatClosedIsAnErrorAfterItsWholeRecords) {
  WriteRaw(ToWire(std::string_view("last")) + ToWire(uint32_t{9}) + "part");
  writer_.Adopt({});
  EXPECT_EQ(Next(), "last");
  EXPECT_FAILS(reader_.Read(), kUnavailable);
  reader_.Queue("without SIGPIPE");
  EXPECT_FAILS(reader_.Write(), kUnavailable);
}

}  // namespace
}  // namespace pcomm::internal
