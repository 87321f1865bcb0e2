// A view lays copies of a filetype over a file, an extent apart, and so makes a
// stream of the bytes that they cover.
//
//   file     |  displacement  | ##  #   | ##  #   | ##  #   |      offsets
//   stream                      01  2     34  5     67  8          positions

#ifndef PCOMM_MPI_IO_VIEW_H_
#define PCOMM_MPI_IO_VIEW_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "pcomm/mpi/io/posix_file.h"
#include "pcomm/mpi/shape.h"

namespace pcomm::mpi_internal::io {

// Says how the runs of a shape follow each other. Each value is worse than the
// one before.
enum class Order { kAscending, kOverlapping, kDescending };

Order OrderOf(const Shape& shape);

class View {
 public:
  class Walker;

  // The filetype must not descend, or begin below zero.
  View(int64_t displacement, std::shared_ptr<const Shape> filetype);

  bool is_empty() const { return filetype_->size() == 0; }

  // Returns where a byte of the stream lies, or kOffsetLimit if that is in no
  // file. It takes time in the logarithm of the filetype's runs.
  int64_t OffsetOf(int64_t position) const;

  // Returns how many bytes of the stream lie before an offset.
  int64_t BytesBefore(int64_t offset) const;

  // The rest take a part of the stream that is not empty, and is within a file.

  // Returns whether each byte lies behind the one before.
  bool Ascends(int64_t position, int64_t size) const;

  // Returns a range that has all of its bytes.
  Range SpanOf(int64_t position, int64_t size) const;

  int64_t EstimateRuns(int64_t size) const;

 private:
  // Returns the offset that the filetype's list of runs counts from, in one of
  // its repetitions. Those are numbered through all axes and copies.
  int64_t BaseOf(int64_t repetition) const;

  // Returns the run that has this byte of a repetition.
  size_t RunAt(int64_t byte) const;

  int64_t displacement_;
  std::shared_ptr<const Shape> filetype_;
  bool is_dense_;  // The stream is then one run without an end.
  bool overlaps_;
  // Each run begins so many bytes into a repetition. The last entry is the size
  // of a repetition.
  std::vector<int64_t> starts_ = {0};
};

// Goes through the runs of a part of the stream.
class View::Walker {
 public:
  Walker(const View& view, int64_t position, int64_t size);

  bool is_done() const { return left_ == 0; }
  int64_t offset() const { return rest_.offset; }

  // Returns the next run, or its first bytes.
  Range Take(int64_t most = kOffsetLimit) {
    const Range taken = {rest_.offset, std::min({rest_.size, left_, most})};
    rest_ = {taken.end(), rest_.size - taken.size};
    left_ -= taken.size;
    if (rest_.size == 0 && left_ > 0) EnterNextRun();
    return taken;
  }

 private:
  void EnterNextRun();
  void EnterRepetition(int64_t repetition);

  const View& view_;
  int64_t left_;
  Range rest_;  // This is what is left of the current run.
  size_t run_ = 0;
  int64_t repetition_ = 0;
  int64_t base_ = 0;
  // Along the innermost axis, the next base is one addition away.
  int64_t left_in_row_ = 0;
  int64_t stride_ = 0;
};

}  // namespace pcomm::mpi_internal::io

#endif  // PCOMM_MPI_IO_VIEW_H_
