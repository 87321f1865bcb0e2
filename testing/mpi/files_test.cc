#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mpi.h"
#include "testing/mpi/support.h"

namespace pcomm::mpi_test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Each test has an empty folder that all ranks share, and a path in it.
class FilesTest : public ::testing::Test {
 protected:
  static constexpr int kCreate = MPI_MODE_CREATE | MPI_MODE_RDWR;

  void SetUp() override {
    folder_ = ::testing::TempDir() + "/files XXXXXX";
    if (RankIn() == 0) {
      EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    }
    int length = static_cast<int>(folder_.size());
    MPI_Bcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD);
    folder_.resize(length);
    MPI_Bcast(folder_.data(), length, MPI_CHAR, 0, MPI_COMM_WORLD);
    path_ = folder_ + "/data";
  }

  void TearDown() override {
    if (file_ != MPI_FILE_NULL) MPI_File_close(&file_);
    MPI_Barrier(MPI_COMM_WORLD);
    if (RankIn() == 0) std::filesystem::remove_all(folder_);
  }

  int TryOpen(const std::string& name, int amode,
              MPI_Comm comm = MPI_COMM_WORLD) {
    if (file_ != MPI_FILE_NULL) MPI_File_close(&file_);
    return MPI_File_open(comm, name.c_str(), amode, MPI_INFO_NULL, &file_);
  }

  // Errors of the file then end the job.
  void Open(int amode = kCreate, MPI_Comm comm = MPI_COMM_WORLD) {
    const int code = TryOpen(path_, amode, comm);
    ASSERT_EQ(code, MPI_SUCCESS) << TextOf(code);
    MPI_File_set_errhandler(file_, MPI_ERRORS_ARE_FATAL);
  }

  // Takes a derived filetype of ints.
  int SetView(int first_int, MPI_Datatype filetype) {
    MPI_Type_commit(&filetype);
    const int code =
        MPI_File_set_view(file_, first_int * MPI_Offset{4}, MPI_INT, filetype,
                          "native", MPI_INFO_NULL);
    MPI_Type_free(&filetype);
    return code;
  }

  // Has this rank see one int of every so many, from that of its rank on.
  void SeeEvery(int period) {
    MPI_Datatype spaced = MPI_DATATYPE_NULL;
    MPI_Type_create_resized(MPI_INT, 0, period * MPI_Aint{4}, &spaced);
    SetView(RankIn(), spaced);
  }

  // These two go past MPI's files, and are collective.
  template <typename T = int>
  std::vector<T> Contents() const {
    MPI_Barrier(MPI_COMM_WORLD);
    std::vector<T> values(std::filesystem::file_size(path_) / sizeof(T));
    std::ifstream(path_).read(reinterpret_cast<char*>(values.data()),
                              std::ssize(values) * sizeof(T));
    MPI_Barrier(MPI_COMM_WORLD);
    return values;
  }
  void SetContents(const Ints& values) const {
    MPI_Barrier(MPI_COMM_WORLD);
    if (RankIn() == 0) {
      std::ofstream(path_).write(reinterpret_cast<const char*>(values.data()),
                                 std::ssize(values) * 4);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }

  MPI_Offset Position() const {
    MPI_Offset offset = -1;
    MPI_File_get_position(file_, &offset);
    return offset;
  }
  MPI_Offset SharedPosition() const {
    MPI_Offset offset = -1;
    MPI_File_get_position_shared(file_, &offset);
    return offset;
  }

  std::string folder_;
  std::string path_;
  MPI_File file_ = MPI_FILE_NULL;
  MPI_Status status_ = {};
};

// Returns the indices that SeeEvery shows to this rank.
Ints OwnIndices(int period, int count) {
  Ints indices(count);
  for (int i = 0; i < count; ++i) indices[i] = RankIn() + i * period;
  return indices;
}

// Returns one of the kernel's counts for this thread: "syscr:" or "syscw:" for
// the calls that read or write, and "rchar:" or "wchar:" for their bytes.
int64_t IoCount(const std::string& name) {
  std::ifstream counts("/proc/thread-self/io");
  std::string each;
  for (int64_t count = 0; counts >> each >> count;) {
    if (each == name) return count;
  }
  ADD_FAILURE() << "the kernel has no count " << name;
  return 0;
}

TEST_F(FilesTest, OpeningFailsOnAllRanksWithTheClassAndTheName) {
  const int missing = TryOpen(path_, MPI_MODE_RDONLY);
  EXPECT_EQ(ClassOf(missing), MPI_ERR_NO_SUCH_FILE);
  EXPECT_THAT(TextOf(missing),
              AllOf(HasSubstr("MPI_File_open"), HasSubstr(path_)));
  EXPECT_EQ(ClassOf(TryOpen(folder_, MPI_MODE_RDONLY)), MPI_ERR_BAD_FILE);
  EXPECT_THAT(TextOf(TryOpen(std::string(5000, 'x'), kCreate)),
              HasSubstr("too long"));
  for (const int amode :
       {0, -1, MPI_MODE_RDONLY | MPI_MODE_CREATE,
        MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL})
    EXPECT_EQ(ClassOf(TryOpen(path_, amode)), MPI_ERR_AMODE);
  EXPECT_EQ(ClassOf(TryOpen(path_, RankIn() == 1 ? MPI_MODE_RDWR : kCreate)),
            MPI_ERR_NOT_SAME);
  EXPECT_EQ(TryOpen(path_, kCreate | MPI_MODE_EXCL), MPI_SUCCESS);
  EXPECT_EQ(ClassOf(TryOpen(path_, kCreate | MPI_MODE_EXCL)),
            MPI_ERR_FILE_EXISTS);
  EXPECT_EQ(
      ClassOf(TryOpen(RankIn() == 1 ? path_ + "?" : path_, MPI_MODE_RDWR)),
      MPI_ERR_NO_SUCH_FILE);
  EXPECT_EQ(file_, MPI_FILE_NULL);
}

TEST_F(FilesTest, ADriversPrefixIsDroppedAndNothingIsLeftBehind) {
  ASSERT_EQ(TryOpen("UFS:" + path_, kCreate | MPI_MODE_DELETE_ON_CLOSE),
            MPI_SUCCESS);
  EXPECT_EQ(MPI_File_write_shared(file_, "a", 1, MPI_CHAR, &status_),
            MPI_SUCCESS);
  EXPECT_EQ(std::ssize(Contents<char>()), SizeOf());
  MPI_File_close(&file_);
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
  MPI_Barrier(MPI_COMM_WORLD);

  const std::string own = path_ + ":" + std::to_string(RankIn());
  ASSERT_EQ(TryOpen(own, kCreate, MPI_COMM_SELF), MPI_SUCCESS);
  MPI_File_close(&file_);
  EXPECT_EQ(MPI_File_delete(("nfs:" + own).c_str(), MPI_INFO_NULL),
            MPI_SUCCESS);
  EXPECT_EQ(ClassOf(MPI_File_delete(own.c_str(), MPI_INFO_NULL)),
            MPI_ERR_NO_SUCH_FILE);
}

std::vector<MPI_File> blamed_files;

void NoteBlamedFile(MPI_File* file, int* code, ...) {
  blamed_files.push_back(*file);
  *code = MPI_ERR_UNKNOWN;
}

TEST_F(FilesTest, TheNullFileHoldsTheDefaultHandler) {
  blamed_files.clear();
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_File_create_errhandler(NoteBlamedFile, &handler);
  MPI_File_set_errhandler(MPI_FILE_NULL, handler);
  MPI_Errhandler_free(&handler);
  EXPECT_EQ(TryOpen(path_, MPI_MODE_RDONLY), MPI_ERR_UNKNOWN);
  MPI_File_sync(MPI_FILE_NULL);
  EXPECT_EQ(TryOpen(path_, kCreate), MPI_SUCCESS);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  MPI_File_seek(file_, -1, MPI_SEEK_SET);
  EXPECT_EQ(MPI_File_call_errhandler(file_, MPI_ERR_IO), MPI_SUCCESS);
  EXPECT_THAT(blamed_files,
              ElementsAre(MPI_FILE_NULL, MPI_FILE_NULL, file_, file_));
  EXPECT_EQ(MPI_File_f2c(MPI_File_c2f(file_)), file_);

  MPI_File closed = file_;
  MPI_File_close(&file_);
  EXPECT_EQ(ClassOf(MPI_File_close(&closed)), MPI_ERR_FILE);
}

TEST_F(FilesTest, BadAccessesAreRefusedAndKeepNoRankWaiting) {
  int value = RankIn();
  ASSERT_EQ(TryOpen(path_, MPI_MODE_CREATE | MPI_MODE_WRONLY), MPI_SUCCESS);
  EXPECT_EQ(ClassOf(MPI_File_read(file_, &value, 1, MPI_INT, &status_)),
            MPI_ERR_ACCESS);
  EXPECT_EQ(ClassOf(MPI_File_write_ordered(
                file_, &value, RankIn() == 1 ? -1 : 1, MPI_INT, &status_)),
            RankIn() == 1 ? MPI_ERR_COUNT : MPI_SUCCESS);
  EXPECT_EQ(std::ssize(Contents()), SizeOf() - 1);
  for (const MPI_Offset offset : {MPI_Offset{-1}, MPI_Offset{INT64_MAX}}) {
    EXPECT_EQ(ClassOf(MPI_File_write_at_all(file_, offset, &value, 1, MPI_INT,
                                            &status_)),
              MPI_ERR_ARG);
  }
  EXPECT_EQ(ClassOf(MPI_File_write_all_end(file_, &value, &status_)),
            MPI_ERR_IO);
  EXPECT_EQ(ClassOf(MPI_File_set_size(file_, RankIn())), MPI_ERR_NOT_SAME);
  EXPECT_EQ(ClassOf(MPI_File_set_view(file_, 0, MPI_INT, MPI_INT,
                                      RankIn() == 1 ? "ebcdic" : " Native",
                                      MPI_INFO_NULL)),
            MPI_ERR_UNSUPPORTED_DATAREP);
  for (const Ints& places : {Ints{-1, 2}, Ints{3, 0}, Ints{0, 1}}) {
    MPI_Datatype filetype = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(2, 2, places.data(), MPI_INT, &filetype);
    EXPECT_EQ(ClassOf(SetView(0, filetype)), MPI_ERR_IO);
  }
  SeeEvery(2);
  EXPECT_EQ(ClassOf(MPI_File_write(file_, &value, 3, MPI_BYTE, &status_)),
            MPI_ERR_TYPE);

  ASSERT_EQ(TryOpen(path_, MPI_MODE_RDONLY), MPI_SUCCESS);
  EXPECT_EQ(ClassOf(MPI_File_write(file_, &value, 1, MPI_INT, &status_)),
            MPI_ERR_READ_ONLY);
}

TEST_F(FilesTest, AFailedCollectiveWriteFailsOnAllRanks) {
  ASSERT_EQ(TryOpen("/dev/full", MPI_MODE_WRONLY), MPI_SUCCESS);
  const Ints values(1000);
  for (const int period : {1, SizeOf()}) {
    SeeEvery(period);
    const int code = MPI_File_write_all(
        file_, values.data(), RankIn() == 0 ? 0 : 1000, MPI_INT, &status_);
    EXPECT_EQ(ClassOf(code), MPI_ERR_NO_SPACE);
    EXPECT_THAT(TextOf(code), HasSubstr("/dev/full"));
    EXPECT_EQ(Position(), 0);
  }
}

TEST_F(FilesTest, TheProcessesOwnLimitAndLockGiveErrors) {
  const std::string own = path_ + std::to_string(RankIn());
  rlimit old = {};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit limit = {1 << 30, old.rlim_max};
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_EQ(TryOpen(own, kCreate, MPI_COMM_SELF), MPI_SUCCESS);
  EXPECT_THAT(
      TextOf(MPI_File_write_at(file_, 1 << 30, "a", 1, MPI_CHAR, &status_)),
      HasSubstr("ulimit -f"));
  setrlimit(RLIMIT_FSIZE, &old);

  const int descriptor = open(own.c_str(), O_RDWR | O_CLOEXEC);
  EXPECT_EQ(lockf(descriptor, F_LOCK, 0), 0);
  EXPECT_EQ(ClassOf(MPI_File_write(file_, "a", 1, MPI_CHAR, &status_)),
            MPI_ERR_FILE_IN_USE);
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "romio_ds_write", "Disable");
  MPI_File_set_info(file_, hints);
  MPI_Info_free(&hints);
  EXPECT_EQ(MPI_File_write(file_, "a", 1, MPI_CHAR, &status_), MPI_SUCCESS);
  close(descriptor);
}

TEST_F(FilesTest, TheSizeIsSetAndPreallocationOnlyGrowsIt) {
  SetContents({1, 2, 3});
  Open(MPI_MODE_RDWR | MPI_MODE_APPEND);
  EXPECT_EQ(Position(), 12);
  EXPECT_EQ(SharedPosition(), 12);
  MPI_File_set_size(file_, 8);
  MPI_File_preallocate(file_, 16);
  MPI_File_preallocate(file_, 4);
  MPI_File_sync(file_);
  MPI_Offset size = 0;
  MPI_File_get_size(file_, &size);
  EXPECT_EQ(size, 16);
  EXPECT_EQ(Contents(), (Ints{1, 2, 0, 0}));
}

// Makes a filetype of nested vectors and lists, and gives the indices of the
// ints in some of its copies.
MPI_Datatype RandomFiletype(std::mt19937& random, Ints& indices) {
  const auto up_to = [&](int most) {
    return std::uniform_int_distribution(0, most)(random);
  };
  MPI_Datatype datatype = MPI_DATATYPE_NULL;
  MPI_Type_dup(MPI_INT, &datatype);
  indices = {0};
  int extent = 1;
  const auto repeat_at = [&](const Ints& places) {
    Ints all;
    for (const int place : places) {
      for (const int index : indices) all.push_back(place * extent + index);
    }
    indices = all;
  };
  for (int depth = up_to(3); depth > 0; --depth) {
    MPI_Datatype inner = MPI_DATATYPE_NULL;
    Ints places = {0, 1 + up_to(2)};
    if (up_to(1) == 0) {
      places.push_back(2 * places[1]);
      MPI_Type_vector(3, 1, places[1], datatype, &inner);
    } else {
      places[1] += places[0] = up_to(1);
      MPI_Type_create_indexed_block(2, 1, places.data(), datatype, &inner);
    }
    repeat_at(places);
    extent *= places.back() + 1 + up_to(1);
    MPI_Type_free(&datatype);
    MPI_Type_create_resized(inner, 0, extent * MPI_Aint{4}, &datatype);
    MPI_Type_free(&inner);
  }
  repeat_at(CountingFrom(0, 20));
  return datatype;
}

TEST_F(FilesTest, RandomViewsAgreeWithTheirTypemaps) {
  Open();
  MPI_Datatype spaced = SpacedInt();
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    // The ranks' views differ and overlap, and the file ends within them.
    const int size = 50 + 37 * seed;
    std::mt19937 random(seed * SizeOf() + RankIn());
    Ints indices;
    SetView(0, RandomFiletype(random, indices));
    const int first = static_cast<int>(random() % indices.size());
    const int count = static_cast<int>(random() % (indices.size() - first));
    const Ints own(&indices[first], &indices[first] + count);
    const auto within_file = [&](const Ints& sorted) {
      return std::ranges::lower_bound(sorted, size) - sorted.begin();
    };
    MPI_Offset byte = 0;
    MPI_File_get_byte_offset(file_, first, &byte);
    EXPECT_EQ(byte, 4 * indices[first]);

    SetContents(CountingFrom(0, size));
    Ints buffer(size_t{2} * count, -1);
    (seed % 2 == 0 ? MPI_File_read_at : MPI_File_read_at_all)(
        file_, first, buffer.data(), count, spaced, &status_);
    EXPECT_EQ(CountIn(status_), within_file(own));
    Ints expected(buffer.size(), -1);
    for (ptrdiff_t i = 0; i < within_file(own); ++i) expected[2 * i] = own[i];
    EXPECT_EQ(buffer, expected);
    if (indices.back() >= size) {
      MPI_File_seek(file_, 0, MPI_SEEK_END);
      EXPECT_EQ(Position(), within_file(indices));
    }

    SetContents(Ints(size, 1));
    Ints written = own;
    for (int& value : written) value += 2;
    (seed % 4 < 2 ? MPI_File_write_at : MPI_File_write_at_all)(
        file_, first, written.data(), count, MPI_INT, &status_);
    int end = std::max(size, count > 0 ? own.back() + 1 : 0);
    MPI_Allreduce(MPI_IN_PLACE, &end, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    expected.assign(size, 1);
    expected.resize(end);
    for (const int index : own) expected[index] = index + 2;
    MPI_Allreduce(MPI_IN_PLACE, expected.data(), end, MPI_INT, MPI_MAX,
                  MPI_COMM_WORLD);
    EXPECT_EQ(Contents(), expected);
  }
  MPI_Type_free(&spaced);
}

TEST_F(FilesTest, FineCollectivesTouchEachByteOnceInFewCalls) {
  // This takes two rounds.
  constexpr int kCount = 300'000;
  Open();
  SeeEvery(SizeOf());
  const Ints own = OwnIndices(SizeOf(), kCount);
  const int64_t calls = IoCount("syscw:");
  const int64_t bytes = IoCount("wchar:") + IoCount("rchar:");
  MPI_File_write_all(file_, own.data(), kCount, MPI_INT, &status_);
  Ints back(kCount + 10);
  MPI_File_read_at_all_begin(file_, 0, back.data(), kCount + 10, MPI_INT);
  MPI_File_read_at_all_end(file_, back.data(), &status_);
  // The engine's wake-ups count too, but they are far fewer than the runs.
  EXPECT_LT(IoCount("syscw:") - calls, kCount / 50);
  int64_t moved = IoCount("wchar:") + IoCount("rchar:") - bytes;
  MPI_Allreduce(MPI_IN_PLACE, &moved, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  EXPECT_LT(moved, 3 * int64_t{4} * kCount * SizeOf());
  back.resize(CountIn(status_));
  EXPECT_TRUE(back == own);
  EXPECT_TRUE(Contents() == CountingFrom(0, kCount * SizeOf()));
}

TEST_F(FilesTest, SievingTakesFewCallsAndUndoesNoWriteOfAnotherHandle) {
  constexpr int kCount = 20'000;
  Open(MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_COMM_SELF);
  SeeEvery(SizeOf());
  const Ints own = OwnIndices(SizeOf(), kCount);
  const int step = RankIn() == 1 ? 1 : 100;
  MPI_Barrier(MPI_COMM_WORLD);
  const int64_t calls = IoCount("syscw:");
  for (int i = 0; i < kCount; i += step)
    MPI_File_write(file_, &own[i], step, MPI_INT, &status_);
  EXPECT_EQ(IoCount("syscw:") - calls, kCount / step);

  Open(MPI_MODE_RDONLY, MPI_COMM_SELF);
  SeeEvery(SizeOf());
  Ints back(kCount);
  const int64_t reads = IoCount("syscr:");
  MPI_File_read(file_, back.data(), kCount, MPI_INT, &status_);
  EXPECT_LT(IoCount("syscr:") - reads, 10);
  EXPECT_TRUE(back == own);
  EXPECT_TRUE(Contents() == CountingFrom(0, kCount * SizeOf()));
}

TEST_F(FilesTest, ASeekDoesNotWalkTheView) {
  Open();
  MPI_Datatype endless = MPI_DATATYPE_NULL;
  MPI_Type_vector_c(MPI_Count{1} << 50, 1, 3, MPI_INT, &endless);
  SetView(1, endless);
  MPI_Offset byte = 0;
  MPI_File_get_byte_offset(file_, MPI_Offset{1} << 49, &byte);
  EXPECT_EQ(byte, 4 + (MPI_Offset{12} << 49));
  Ints values(2);
  MPI_File_read_at_c(file_, MPI_Offset{1} << 49, values.data(), 2, MPI_INT,
                     &status_);
  EXPECT_EQ(CountIn(status_), 0);
}

TEST_F(FilesTest, AnOverlappingViewReadsBytesTwiceAndThePointerStopsAtTheEnd) {
  SetContents({0, 1, 2, 3, 4});
  Open(MPI_MODE_RDONLY);
  MPI_Datatype windows = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 2, 1, MPI_INT, &windows);
  SetView(0, windows);
  Ints values(8, -1);
  MPI_File_read_all(file_, values.data(), 8, MPI_INT, &status_);
  EXPECT_EQ(values, (Ints{0, 1, 1, 2, 3, 4, 4, -1}));
  EXPECT_EQ(Position(), 7);
}

TEST_F(FilesTest, ImmediateCollectivesDoNotWaitForOtherRanks) {
  Open();
  SeeEvery(SizeOf());
  const Ints own = OwnIndices(SizeOf(), 6);
  if (RankIn() > 0)
    MPI_Recv(nullptr, 0, MPI_INT, Left(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  std::array<MPI_Request, 2> requests = {};
  MPI_File_iwrite_all(file_, own.data(), 4, MPI_INT, requests.data());
  MPI_File_iwrite(file_, &own[4], 2, MPI_INT, &requests[1]);
  if (Right() > 0) MPI_Send(nullptr, 0, MPI_INT, Right(), 0, MPI_COMM_WORLD);
  std::array<MPI_Status, 2> statuses = {};
  MPI_Waitall(2, requests.data(), statuses.data());
  EXPECT_EQ(CountIn(statuses[0]), 4);
  EXPECT_EQ(CountIn(statuses[1]), 2);
  EXPECT_EQ(Contents(), CountingFrom(0, 6 * SizeOf()));
}

TEST_F(FilesTest, TheSharedPointerGivesEachThreadOfEachRankItsOwnPlace) {
  constexpr int kEach = 100;
  Open();
  const auto write_from = [&](int first) {
    for (const int value : CountingFrom(first, kEach))
      MPI_File_write_shared(file_, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
  };
  const int first = 2 * kEach * RankIn();
  std::thread other(write_from, first + kEach);
  write_from(first);
  other.join();
  Ints all = Contents();
  std::ranges::sort(all);
  EXPECT_EQ(all, CountingFrom(0, 2 * kEach * SizeOf()));
  EXPECT_EQ(SharedPosition(), 4 * std::ssize(all));
}

TEST_F(FilesTest, TheSharedPointerNeedsNoHelp) {
  Open();
  // The other ranks stay outside MPI until the last one has written.
  if (Right() == 0) MPI_File_write_shared(file_, "a", 1, MPI_CHAR, &status_);
  while (std::filesystem::file_size(path_) == 0) usleep(1000);
  EXPECT_EQ(SharedPosition(), 1);
}

TEST_F(FilesTest, WithNoPlaceForTheSharedPointerOnlyItsIndependentUseFails) {
  // Not even root can make a file in /proc.
  const char* const old = std::getenv("TMPDIR");
  const std::string temporary = old == nullptr ? "/tmp" : old;
  setenv("TMPDIR", "/proc", 1);
  const int code = TryOpen("/proc/version", MPI_MODE_RDONLY);
  setenv("TMPDIR", temporary.c_str(), 1);
  ASSERT_EQ(code, MPI_SUCCESS);
  char letter = 0;
  EXPECT_THAT(
      TextOf(MPI_File_read_shared(file_, &letter, 1, MPI_CHAR, &status_)),
      HasSubstr("TMPDIR"));
  MPI_File_read_ordered(file_, &letter, 1, MPI_CHAR, &status_);
  EXPECT_EQ(letter, std::string("Linux version").at(RankIn()));
  EXPECT_EQ(SharedPosition(), SizeOf());
}

TEST_F(FilesTest, OrderedAccessesFollowTheRanksAndASequentialViewTheirEnd) {
  Open(MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
  const int rank = RankIn();
  const int total = SizeOf() * (SizeOf() - 1) / 2;
  const Ints own = CountingFrom(rank * (rank - 1) / 2, rank);
  MPI_File_write_ordered(file_, own.data(), rank, MPI_INT, &status_);
  MPI_File_set_view(file_, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                    MPI_INFO_NULL);
  int last = total + rank;
  MPI_File_write_ordered_begin(file_, &last, 1, MPI_INT);
  MPI_File_write_ordered_end(file_, &last, &status_);
  EXPECT_EQ(Contents(), CountingFrom(0, total + SizeOf()));

  Open(MPI_MODE_RDONLY);
  MPI_File_seek_shared(file_, MPI_Offset{-4} * SizeOf(), MPI_SEEK_END);
  last = -1;
  MPI_File_read_ordered(file_, &last, 1, MPI_INT, &status_);
  EXPECT_EQ(last, total + rank);
}

TEST_F(FilesTest, InAtomicModeNoAccessSeesAPartOfAnother) {
  constexpr int kRuns = 20;
  Open();
  MPI_File_set_atomicity(file_, 1);
  MPI_Datatype far_apart = MPI_DATATYPE_NULL;
  MPI_Type_vector(kRuns, 1, 10'000, MPI_INT, &far_apart);
  SetView(0, far_apart);
  for (int round = 0; round < 300; ++round) {
    Ints values(kRuns, round * SizeOf() + RankIn());
    MPI_File_write_at(file_, 0, values.data(), kRuns, MPI_INT, &status_);
    MPI_File_read_at(file_, 0, values.data(), kRuns, MPI_INT, &status_);
    EXPECT_EQ(values, Ints(kRuns, values[0]));
  }
}

TEST_F(FilesTest, AnExternalViewScalesItsFiletypeAndConvertsItsData) {
  Open();
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, SizeOf(), MPI_LONG, &column);
  MPI_Type_commit(&column);
  MPI_File_set_view(file_, MPI_Offset{4} * RankIn(), MPI_LONG, column,
                    "external32", MPI_INFO_NULL);
  MPI_Aint extent = 0;
  MPI_File_get_type_extent(file_, column, &extent);
  EXPECT_EQ(extent, 4 * (SizeOf() + 1));
  MPI_Type_free(&column);
  const std::array<long, 2> own = {RankIn(), -1};
  MPI_File_write_all(file_, own.data(), 2, MPI_LONG, &status_);
  EXPECT_EQ(CountIn(status_, MPI_LONG), 2);
  Ints swapped(size_t{2} * SizeOf(), -1);
  for (int rank = 0; rank < SizeOf(); ++rank) swapped[rank] = rank << 24;
  EXPECT_EQ(Contents(), swapped);

  MPI_File_set_size(file_, MPI_Offset{4} * SizeOf() + 2);
  std::array<long, 2> back = {7, 7};
  MPI_File_read_at(file_, 0, back.data(), 2, MPI_LONG, &status_);
  EXPECT_EQ(CountIn(status_, MPI_LONG), 1);
  EXPECT_THAT(back, ElementsAre(RankIn(), 7));

  MPI_Offset displacement = 0;
  MPI_Datatype etype = MPI_DATATYPE_NULL;
  std::array<char, MPI_MAX_DATAREP_STRING> name = {};
  MPI_File_get_view(file_, &displacement, &etype, &column, name.data());
  EXPECT_EQ(displacement, 4 * RankIn());
  EXPECT_EQ(etype, MPI_LONG);
  EXPECT_STREQ(name.data(), "external32");
  MPI_Type_free(&column);
}

}  // namespace
}  // namespace pcomm::mpi_test
