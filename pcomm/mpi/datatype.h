#ifndef PCOMM_MPI_DATATYPE_H_
#define PCOMM_MPI_DATATYPE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/mpi/arithmetic.h"
#include "pcomm/mpi/attributes.h"
#include "pcomm/mpi/object.h"
#include "pcomm/mpi/shape.h"

namespace pcomm::mpi_internal {

struct Datatype;

// Holds the arguments that a datatype was made of, as MPI_Type_get_contents
// returns them.
struct Recipe {
  int combiner = MPI_COMBINER_NAMED;
  std::vector<int> integers = {};
  std::vector<MPI_Aint> addresses = {};
  std::vector<MPI_Count> counts = {};
  std::vector<Ref<Datatype>> datatypes = {};
};

// Says how a basic element is written in the representation "external32".
struct ExternalForm {
  enum Encoding { kUnsigned, kSigned, kLongDouble };

  // Any other floating-point number only has its bytes reversed, too.
  Encoding encoding = kUnsigned;
  int parts = 1;  // A complex number has two.
};

struct Datatype final : Object {
  using Handle = MPI_Datatype;
  static constexpr Kind kKind = Kind::kDatatype;
  static constexpr const char* kName = "datatype";
  static constexpr int kError = MPI_ERR_TYPE;
  static constexpr const char* kNullName = "MPI_DATATYPE_NULL";
  static Handle Null() { return MPI_DATATYPE_NULL; }

  // A signature lists so many copies of each of these.
  struct Part {
    MPI_Count count;
    Ref<Datatype> datatype;
  };

  // Sets all that follows from the shape and the signature.
  Datatype(Shape its_shape, std::vector<Part> its_signature);

  MPI_Count size() const { return size_; }
  MPI_Aint extent() const { return extent_; }
  MPI_Aint true_lower() const { return true_lower_; }

  // Returns whether `count` of them lie in one piece.
  bool IsContiguous(MPI_Count count) const {
    return is_dense_ || count == 0 || (count == 1 && shape->is_one_piece());
  }

  // Returns where `count` of them lie. The result for the last count is kept.
  std::shared_ptr<const Layout> LayoutOf(MPI_Count count);

  bool is_basic() const { return signature.empty() && size_ > 0; }

  const std::shared_ptr<const Shape> shape;
  // It is empty for a basic element, and has no empty part.
  const std::vector<Part> signature;
  MPI_Count elements = 0;  // It has so many basic ones.
  MPI_Count external_size = 0;
  ExternalForm external_form;
  // This is null unless all of it is one predefined datatype with which pcomm
  // can compute.
  const Arithmetic* arithmetic = nullptr;
  // The elements of a reduction by the program's own function have this type.
  // It is made on first use.
  std::unique_ptr<const internal::ElementType> element;
  std::shared_ptr<check::TypeDigest> digest;

  bool is_committed = false;
  Recipe recipe;
  int depth = 0;  // So many constructors are nested in it.
  std::string name;
  Attributes attributes;

 private:
  MPI_Count size_;
  MPI_Aint extent_;
  MPI_Aint true_lower_;
  bool is_dense_;
  std::shared_ptr<const Layout> repeated_;
};

void PredefineDatatypes();

// Calls the constructor of a recipe that has at least one datatype.
absl::StatusOr<Ref<Datatype>> FollowRecipe(const Recipe& recipe);

// Returns how many basic elements the first bytes of a message of that datatype
// hold, or nothing if they end within one.
std::optional<MPI_Count> ElementsIn(const Datatype& datatype, MPI_Count bytes);
MPI_Count BytesOfElements(const Datatype& datatype, MPI_Count elements);

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_DATATYPE_H_
