// A shape is the geometry of a datatype: where its bytes lie, and where it
// begins and ends. It knows no ABI.

#ifndef PCOMM_MPI_SHAPE_H_
#define PCOMM_MPI_SHAPE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "pcomm/datatype/datatype.h"

namespace pcomm::mpi_internal {

using Layout = internal::Datatype;

class Shape {
 public:
  // Blocks that differ are listed one by one, and each takes 16 bytes.
  static const size_t kMostListedRuns;

  Shape() = default;

  // Makes the shape of one basic element.
  Shape(int64_t size, int64_t alignment);

  // Makes this so many copies of itself, each a stride after the last.
  void Repeat(int64_t count, int64_t stride);

  // Adds `count` copies of `other`, each an extent after the last, from a
  // displacement on.
  void Append(const Shape& other, int64_t count, int64_t displacement);

  // Sets a bound, which then outweighs the bytes in every shape that is made of
  // this one.
  void MarkLower(int64_t bound) { marked_lower_ = bound; }
  void MarkUpper(int64_t bound) { marked_upper_ = bound; }
  void Resize(int64_t lower, int64_t extent);

  // Rounds the extent up to the alignment, as a compiler does for a struct,
  // unless it is marked.
  void Pad();

  // Returns a product, and notes if it overflows.
  int64_t Times(int64_t a, int64_t b);

  // A shape that is either of these is meaningless.
  bool overflows() const { return overflows_; }
  bool has_too_many_runs() const { return has_too_many_runs_; }

  const Layout& layout() const { return layout_; }
  int64_t size() const { return static_cast<int64_t>(layout_.size()); }
  int64_t lower() const {
    return marked_lower_.value_or(size() > 0 ? lower_
                                             : marked_upper_.value_or(0));
  }
  int64_t upper() const {
    return marked_upper_.value_or(size() > 0 ? upper_
                                             : marked_lower_.value_or(0));
  }
  int64_t extent() const { return upper() - lower(); }
  int64_t true_lower() const { return true_lower_; }
  int64_t true_extent() const { return true_upper_ - true_lower_; }

  bool is_one_piece() const {
    return layout_.runs().size() <= 1 && layout_.axes().empty();
  }

 private:
  int64_t Plus(int64_t a, int64_t b);

  // Takes in the bounds of `other`, as it lies at both shifts.
  void Cover(const Shape& other, int64_t first_shift, int64_t last_shift);

  Layout layout_;
  // The first two include padding. All four are zero without bytes.
  int64_t lower_ = 0;
  int64_t upper_ = 0;
  int64_t true_lower_ = 0;
  int64_t true_upper_ = 0;
  std::optional<int64_t> marked_lower_;
  std::optional<int64_t> marked_upper_;
  int64_t alignment_ = 1;
  bool overflows_ = false;
  bool has_too_many_runs_ = false;
};

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_SHAPE_H_
