// A datatype says where the bytes of a message lie, relative to a base address.
// It is made at run time, and can be used with any number of bases.
//
// Every datatype is a list of runs, repeated along any number of axes:
//
//   runs     [##]  [#]                       offset and size, in bytes
//   1 axis   [##]  [#]    [##]  [#]          count 2, and a stride
//
// Repeating a datatype adds an axis, and joining two lists their runs.

#ifndef PCOMM_DATATYPE_DATATYPE_H_
#define PCOMM_DATATYPE_DATATYPE_H_

#include <cstddef>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"

namespace pcomm {

// Describes one dimension of a strided view, in elements.
struct ViewAxis {
  size_t count = 0;
  size_t stride = 1;
};

namespace internal {

class Datatype {
 public:
  struct Run {
    ptrdiff_t offset;
    size_t size;
  };
  struct Axis {
    size_t count;
    ptrdiff_t stride;
  };

  // A new datatype has no bytes. Its inline storage is filled once, or else g++
  // warns wherever a View is moved.
  Datatype() : runs_(kInlineRuns), axes_(kInlineAxes) {
    runs_.clear();
    axes_.clear();
  }

  // Returns the elements of an array along `axes`, of which the last runs
  // fastest. Fails if an element would lie outside the `available` ones.
  static absl::StatusOr<Datatype> Strided(std::span<const ViewAxis> axes,
                                          size_t element_size,
                                          size_t available);

  // Adds a run behind all that the datatype has. If it has axes, this takes
  // time and memory in proportion to their repetitions.
  void Append(Run run);

  // Does the same for all runs of `other`, each moved by `shift`.
  void Append(const Datatype& other, ptrdiff_t shift);

  // Makes this so many copies of itself, each a stride after the last.
  void Repeat(Axis axis);

  // Returns how many bytes a message of this datatype has.
  size_t size() const { return size_; }

  // Returns how many runs it has, with all their repetitions.
  size_t CountRuns() const;

  // No run is empty, and no axis has fewer than two repetitions. The outermost
  // axis comes first.
  std::span<const Run> runs() const { return runs_; }
  std::span<const Axis> axes() const { return axes_; }

 private:
  // Turns the axes into runs.
  void Flatten();

  // A strided datatype is copied without an allocation.
  static constexpr size_t kInlineRuns = 1;
  static constexpr size_t kInlineAxes = 3;

  absl::InlinedVector<Run, kInlineRuns> runs_;
  absl::InlinedVector<Axis, kInlineAxes> axes_;
  size_t size_ = 0;
};

}  // namespace internal

}  // namespace pcomm

#endif  // PCOMM_DATATYPE_DATATYPE_H_
