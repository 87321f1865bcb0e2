// This file has the datatype constructors of chapter 5.

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mpi.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/mpi/arguments.h"
#include "pcomm/mpi/datatype.h"

namespace pcomm::mpi_internal {
namespace {

// A stride or a displacement counts either of these.
enum class Unit { kExtents, kBytes };

// Collects the shape, the signature and the recipe of a new datatype. Of
// several errors, the first counts.
class Builder {
 public:
  Builder(int combiner, bool is_large)
      : recipe_{combiner}, is_large_(is_large) {}

  Shape& shape() { return shape_; }
  bool ok() const { return error_.ok(); }
  void Check(const absl::Status& status) { error_.Update(status); }

  // These put arguments into the recipe, and so are called in the order of the
  // parameters.
  void NoteInteger(int value) { recipe_.integers.push_back(value); }
  void NoteCount(MPI_Count value) {
    is_large_ ? recipe_.counts.push_back(value)
              : NoteInteger(static_cast<int>(value));
  }
  void NoteOffset(MPI_Count value, Unit unit) {
    unit == Unit::kExtents || is_large_ ? NoteCount(value)
                                        : recipe_.addresses.push_back(value);
  }
  void NoteLength(MPI_Count value, const char* name) {
    Check(CheckCount(value, name));
    NoteCount(value);
  }
  void NoteLengths(Integers values, MPI_Count count, const char* name) {
    Check(CheckArray(values.array(), count, name));
    for (MPI_Count i = 0; ok() && i < count; ++i) {
      if (values[i] < 0)
        Check(Error(MPI_ERR_ARG, name, "[", i, "] is ", values[i],
                    ", which is negative"));
      NoteCount(values[i]);
    }
  }
  void NoteOffsets(Integers values, MPI_Count count, Unit unit) {
    Check(CheckArray(values.array(), count, "the array of displacements"));
    for (MPI_Count i = 0; ok() && i < count; ++i) NoteOffset(values[i], unit);
  }
  void NoteIntegers(const int* values, int count, const char* name) {
    Check(CheckArray(values, count, name));
    if (ok())
      recipe_.integers.insert(recipe_.integers.end(), values, values + count);
  }

  MPI_Count InBytes(MPI_Count offset, Unit unit, const Datatype& old) {
    return unit == Unit::kBytes ? offset : shape_.Times(offset, old.extent());
  }

  // Adds a member of a struct.
  void AddMember(Datatype& member, MPI_Count count, MPI_Count displacement) {
    shape_.Append(*member.shape, count, displacement);
    recipe_.datatypes.emplace_back(member);
    if (count > 0 && member.size() > 0)
      signature_.push_back({count, Ref(member)});
  }

  absl::StatusOr<Ref<Datatype>> Finish() {
    PCOMM_RETURN_IF_ERROR(error_);
    if (shape_.overflows())
      return Error(MPI_ERR_ARG,
                   "the datatype's size or extent is 2^62 bytes or more");
    if (shape_.has_too_many_runs()) {
      return Error(MPI_ERR_NO_MEM, "the datatype lists more than ",
                   Shape::kMostListedRuns,
                   " separate pieces; describe them by a vector");
    }
    // Walking and freeing a datatype recurse through its parts.
    constexpr int kMostDepth = 4096;
    int depth = 1;
    for (const Ref<Datatype>& part : recipe_.datatypes)
      depth = std::max(depth, part->depth + 1);
    if (depth > kMostDepth)
      return Error(MPI_ERR_TYPE, "a datatype may nest at most ", kMostDepth,
                   " constructors");
    auto datatype = Make<Datatype>(std::move(shape_), std::move(signature_));
    datatype->depth = depth;
    datatype->recipe = std::move(recipe_);
    return datatype;
  }

  // Does the same for a shape that is all copies of `old`.
  absl::StatusOr<Ref<Datatype>> FinishCopiesOf(Datatype& old) {
    recipe_.datatypes.emplace_back(old);
    if (shape_.size() > 0)
      signature_.push_back({shape_.size() / old.size(), Ref(old)});
    return Finish();
  }

 private:
  Shape shape_;
  std::vector<Datatype::Part> signature_;
  Recipe recipe_;
  bool is_large_;
  absl::Status error_;
};

absl::Status PublishDatatype(const absl::StatusOr<Ref<Datatype>>& datatype,
                             MPI_Datatype& newtype) {
  if (datatype.ok()) newtype = Publish(**datatype);
  return datatype.status();
}

absl::Status MakeVector(Builder builder, MPI_Count count, MPI_Count blocklength,
                        MPI_Count stride, Unit unit, Datatype& old,
                        MPI_Datatype& newtype) {
  builder.NoteLength(count, "count");
  if (blocklength < 0)
    builder.Check(Error(MPI_ERR_ARG, "blocklength is ", blocklength,
                        ", which is negative"));
  builder.NoteCount(blocklength);
  builder.NoteOffset(stride, unit);
  if (builder.ok()) {
    builder.shape().Append(*old.shape, blocklength, 0);
    builder.shape().Repeat(count, builder.InBytes(stride, unit, old));
  }
  return PublishDatatype(builder.FinishCopiesOf(old), newtype);
}

// `Lengths` is Integers, or one length for all blocks.
template <typename Lengths>
absl::Status MakeIndexed(Builder builder, MPI_Count count, Lengths lengths,
                         Integers displacements, Unit unit, Datatype& old,
                         MPI_Datatype& newtype) {
  constexpr bool kVaries = std::is_same_v<Lengths, Integers>;
  builder.NoteLength(count, "count");
  if constexpr (kVaries) {
    builder.NoteLengths(lengths, count, "blocklengths");
  } else {
    builder.NoteLengths(&lengths, 1, "blocklength");
  }
  builder.NoteOffsets(displacements, count, unit);
  for (MPI_Count i = 0; builder.ok() && i < count; ++i) {
    MPI_Count length = 0;
    if constexpr (kVaries) {
      length = lengths[i];
    } else {
      length = lengths;
    }
    builder.shape().Append(*old.shape, length,
                           builder.InBytes(displacements[i], unit, old));
  }
  return PublishDatatype(builder.FinishCopiesOf(old), newtype);
}

// Along one dimension of an array, a datatype takes a block at every period
// from `start` on. The array's end may cut the last block short.
struct Stripes {
  MPI_Count size;
  MPI_Count start;
  MPI_Count block;
  MPI_Count period;
};

// The dimensions are in the order of the arguments.
absl::Status MakeArray(Builder& builder, std::vector<Stripes> dimensions,
                       int order, Datatype& old, MPI_Datatype& newtype) {
  builder.NoteInteger(order);
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
    builder.Check(Error(MPI_ERR_ARG,
                        "order is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN"));
  if (dimensions.empty())
    builder.Check(Error(MPI_ERR_ARG, "an array needs a dimension"));
  if (!builder.ok()) return builder.Finish().status();
  if (order == MPI_ORDER_C) std::ranges::reverse(dimensions);
  Shape inner = *old.shape;
  for (const auto [size, start, block, period] : dimensions) {
    const MPI_Count step = inner.extent();
    const MPI_Count left = std::max<MPI_Count>(size - start, 0);
    const MPI_Count whole_blocks =
        left < block ? 0 : (left - block) / period + 1;
    Shape blocks;
    blocks.Append(inner, block, 0);
    blocks.Repeat(whole_blocks,
                  whole_blocks > 1 ? blocks.Times(period, step) : 0);
    Shape outer;
    outer.Append(blocks, 1, outer.Times(std::min(start, size), step));
    if (const MPI_Count done = outer.Times(whole_blocks, period);
        done < left && block > 0) {
      outer.Append(inner, left - done, outer.Times(start + done, step));
    }
    outer.Resize(0, outer.Times(size, step));
    inner = std::move(outer);
  }
  builder.shape() = std::move(inner);
  return PublishDatatype(builder.FinishCopiesOf(old), newtype);
}

// Returns the part of the rank that stands at `coordinate` of `ranks`.
absl::StatusOr<Stripes> Distribute(MPI_Count size, int distribution,
                                   MPI_Count block, int coordinate, int ranks) {
  const bool by_default = block == MPI_DISTRIBUTE_DFLT_DARG;
  if (distribution == MPI_DISTRIBUTE_NONE) {
    if (ranks != 1)
      return Error(MPI_ERR_ARG, "a dimension that is not distributed has ",
                   ranks, " ranks");
    return Stripes{size, 0, size, std::max<MPI_Count>(size, 1)};
  }
  if (!by_default && block <= 0)
    return Error(MPI_ERR_ARG, "a distribution's argument is ", block,
                 ", which is not positive");
  if (distribution == MPI_DISTRIBUTE_BLOCK) {
    if (size > int64_t{1} << 62)
      return Error(MPI_ERR_ARG, "a dimension has more than 2^62 elements");
    if (by_default) block = std::max<MPI_Count>((size + ranks - 1) / ranks, 1);
    if (block * ranks < size)
      return Error(MPI_ERR_ARG, ranks, " blocks of ", block, " do not cover ",
                   size, " elements");
  } else if (distribution != MPI_DISTRIBUTE_CYCLIC) {
    return Error(MPI_ERR_ARG, "there is no distribution ", distribution);
  } else if (by_default) {
    block = 1;
  }
  return Stripes{size, coordinate * block, block, ranks * block};
}

// Gives back the arguments that a Builder has noted, in the same order.
class RecipeReader {
 public:
  explicit RecipeReader(const Recipe& recipe)
      : is_large_(!recipe.counts.empty()),
        integers_(recipe.integers.data()),
        addresses_(recipe.addresses.data()),
        counts_(recipe.counts.data()) {}

  bool is_large() const { return is_large_; }

  const int* Ints(MPI_Count count) { return Take(integers_, count); }
  Integers Counts(MPI_Count count) {
    return is_large_ ? Integers(Take(counts_, count)) : Ints(count);
  }
  Integers Offsets(MPI_Count count, Unit unit) {
    return unit == Unit::kExtents || is_large_ ? Counts(count)
                                               : Take(addresses_, count);
  }

 private:
  template <typename T>
  static const T* Take(const T*& next, MPI_Count count) {
    return std::exchange(next, next + count);
  }

  bool is_large_;
  const int* integers_;
  const MPI_Aint* addresses_;
  const MPI_Count* counts_;
};

}  // namespace

absl::Status TypeContiguous(MPI_Count count, Datatype& old,
                            MPI_Datatype& newtype, bool is_large) {
  Builder builder(MPI_COMBINER_CONTIGUOUS, is_large);
  builder.NoteLength(count, "count");
  if (builder.ok()) builder.shape().Append(*old.shape, count, 0);
  return PublishDatatype(builder.FinishCopiesOf(old), newtype);
}

absl::Status TypeVector(MPI_Count count, MPI_Count blocklength,
                        MPI_Count stride, Datatype& old, MPI_Datatype& newtype,
                        bool is_large) {
  return MakeVector({MPI_COMBINER_VECTOR, is_large}, count, blocklength, stride,
                    Unit::kExtents, old, newtype);
}

absl::Status TypeCreateHvector(MPI_Count count, MPI_Count blocklength,
                               MPI_Count stride, Datatype& old,
                               MPI_Datatype& newtype, bool is_large) {
  return MakeVector({MPI_COMBINER_HVECTOR, is_large}, count, blocklength,
                    stride, Unit::kBytes, old, newtype);
}

absl::Status TypeIndexed(MPI_Count count, Integers blocklengths,
                         Integers displs, Datatype& old, MPI_Datatype& newtype,
                         bool is_large) {
  return MakeIndexed({MPI_COMBINER_INDEXED, is_large}, count, blocklengths,
                     displs, Unit::kExtents, old, newtype);
}

absl::Status TypeCreateHindexed(MPI_Count count, Integers blocklengths,
                                Integers displs, Datatype& old,
                                MPI_Datatype& newtype, bool is_large) {
  return MakeIndexed({MPI_COMBINER_HINDEXED, is_large}, count, blocklengths,
                     displs, Unit::kBytes, old, newtype);
}

absl::Status TypeCreateIndexedBlock(MPI_Count count, MPI_Count blocklength,
                                    Integers displs, Datatype& old,
                                    MPI_Datatype& newtype, bool is_large) {
  return MakeIndexed({MPI_COMBINER_INDEXED_BLOCK, is_large}, count, blocklength,
                     displs, Unit::kExtents, old, newtype);
}

absl::Status TypeCreateHindexedBlock(MPI_Count count, MPI_Count blocklength,
                                     Integers displs, Datatype& old,
                                     MPI_Datatype& newtype, bool is_large) {
  return MakeIndexed({MPI_COMBINER_HINDEXED_BLOCK, is_large}, count,
                     blocklength, displs, Unit::kBytes, old, newtype);
}

absl::Status TypeCreateStruct(MPI_Count count, Integers blocklengths,
                              Integers displs, const MPI_Datatype* types,
                              MPI_Datatype& newtype, bool is_large) {
  Builder builder(MPI_COMBINER_STRUCT, is_large);
  builder.NoteLength(count, "count");
  builder.NoteLengths(blocklengths, count, "blocklengths");
  builder.NoteOffsets(displs, count, Unit::kBytes);
  builder.Check(CheckArray(types, count, "the array of types"));
  for (MPI_Count i = 0; builder.ok() && i < count; ++i) {
    PCOMM_ASSIGN_OR_RETURN(Datatype* const member,
                           FindOrFail<Datatype>(types[i], "a member's type"));
    builder.AddMember(*member, blocklengths[i], displs[i]);
  }
  builder.shape().Pad();
  return PublishDatatype(builder.Finish(), newtype);
}

absl::Status TypeCreateSubarray(int ndims, Integers sizes, Integers subsizes,
                                Integers starts, int order, Datatype& old,
                                MPI_Datatype& newtype, bool is_large) {
  Builder builder(MPI_COMBINER_SUBARRAY, is_large);
  builder.NoteInteger(ndims);
  builder.NoteLengths(sizes, ndims, "sizes");
  builder.NoteLengths(subsizes, ndims, "subsizes");
  builder.NoteLengths(starts, ndims, "starts");
  std::vector<Stripes> dimensions;
  for (int i = 0; builder.ok() && i < ndims; ++i) {
    if (starts[i] > sizes[i] - subsizes[i]) {
      return Error(MPI_ERR_ARG, "in dimension ", i, ", ", subsizes[i],
                   " elements from ", starts[i], " on do not fit into ",
                   sizes[i]);
    }
    dimensions.push_back(
        {sizes[i], starts[i], subsizes[i], std::max<MPI_Count>(sizes[i], 1)});
  }
  return MakeArray(builder, std::move(dimensions), order, old, newtype);
}

absl::Status TypeCreateDarray(int size, int rank, int ndims, Integers gsizes,
                              const int* distribs, const int* dargs,
                              const int* psizes, int order, Datatype& old,
                              MPI_Datatype& newtype, bool is_large) {
  if (rank < 0 || rank >= size)
    return Error(MPI_ERR_ARG, "there is no rank ", rank, " among ", size);
  Builder builder(MPI_COMBINER_DARRAY, is_large);
  for (const int each : {size, rank, ndims}) builder.NoteInteger(each);
  builder.NoteLengths(gsizes, ndims, "gsizes");
  builder.NoteIntegers(distribs, ndims, "distribs");
  builder.NoteIntegers(dargs, ndims, "dargs");
  builder.NoteIntegers(psizes, ndims, "psizes");
  std::vector<Stripes> dimensions;
  // The grid of ranks is in C's order, whatever the array's.
  int inner_ranks = size;
  for (int i = 0; builder.ok() && i < ndims; ++i) {
    if (psizes[i] <= 0 || inner_ranks % psizes[i] != 0 ||
        (i == ndims - 1 && inner_ranks != psizes[i])) {
      return Error(MPI_ERR_ARG, "the product of psizes is not ", size);
    }
    inner_ranks /= psizes[i];
    PCOMM_ASSIGN_OR_RETURN(
        dimensions.emplace_back(),
        Distribute(gsizes[i], distribs[i], dargs[i],
                   rank / inner_ranks % psizes[i], psizes[i]));
  }
  return MakeArray(builder, std::move(dimensions), order, old, newtype);
}

absl::Status TypeCreateResized(Datatype& old, MPI_Count lb, MPI_Count extent,
                               MPI_Datatype& newtype, bool is_large) {
  Builder builder(MPI_COMBINER_RESIZED, is_large);
  builder.NoteOffset(lb, Unit::kBytes);
  builder.NoteOffset(extent, Unit::kBytes);
  builder.shape() = *old.shape;
  builder.shape().Resize(lb, extent);
  return PublishDatatype(builder.FinishCopiesOf(old), newtype);
}

absl::Status TypeDup(Datatype& old, MPI_Datatype& newtype) {
  newtype = MPI_DATATYPE_NULL;
  Builder builder(MPI_COMBINER_DUP, /*is_large=*/false);
  builder.shape() = *old.shape;
  PCOMM_ASSIGN_OR_RETURN(const Ref<Datatype> copy, builder.FinishCopiesOf(old));
  copy->is_committed = old.is_committed;
  PCOMM_RETURN_IF_ERROR(CopyAttributes(old, *copy));
  return PublishDatatype(copy, newtype);
}

namespace {

absl::Status FollowArrayRecipe(const Recipe& recipe, MPI_Datatype& newtype) {
  RecipeReader next(recipe);
  Datatype& old = *recipe.datatypes.front();
  if (recipe.combiner == MPI_COMBINER_SUBARRAY) {
    const int ndims = *next.Ints(1);
    const std::array lists = {next.Counts(ndims), next.Counts(ndims),
                              next.Counts(ndims)};
    return TypeCreateSubarray(ndims, lists[0], lists[1], lists[2],
                              *next.Ints(1), old, newtype, next.is_large());
  }
  const int* const size_and_rank = next.Ints(2);
  const int ndims = *next.Ints(1);
  const Integers gsizes = next.Counts(ndims);
  const std::array lists = {next.Ints(ndims), next.Ints(ndims),
                            next.Ints(ndims)};
  return TypeCreateDarray(size_and_rank[0], size_and_rank[1], ndims, gsizes,
                          lists[0], lists[1], lists[2], *next.Ints(1), old,
                          newtype, next.is_large());
}

// Takes the recipes that begin with a count.
absl::Status FollowCountedRecipe(const Recipe& recipe, MPI_Datatype& newtype) {
  RecipeReader next(recipe);
  Datatype& old = *recipe.datatypes.front();
  const int combiner = recipe.combiner;
  const Builder builder(combiner, next.is_large());
  const MPI_Count count = next.Counts(1)[0];
  if (combiner == MPI_COMBINER_CONTIGUOUS)
    return TypeContiguous(count, old, newtype, next.is_large());
  const Unit unit = combiner == MPI_COMBINER_VECTOR ||
                            combiner == MPI_COMBINER_INDEXED ||
                            combiner == MPI_COMBINER_INDEXED_BLOCK
                        ? Unit::kExtents
                        : Unit::kBytes;
  if (combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_HVECTOR) {
    const MPI_Count length = next.Counts(1)[0];
    return MakeVector(builder, count, length, next.Offsets(1, unit)[0], unit,
                      old, newtype);
  }
  if (combiner == MPI_COMBINER_INDEXED_BLOCK ||
      combiner == MPI_COMBINER_HINDEXED_BLOCK) {
    const MPI_Count length = next.Counts(1)[0];
    return MakeIndexed(builder, count, length, next.Offsets(count, unit), unit,
                       old, newtype);
  }
  const Integers lengths = next.Counts(count);
  const Integers displacements = next.Offsets(count, unit);
  if (combiner != MPI_COMBINER_STRUCT)
    return MakeIndexed(builder, count, lengths, displacements, unit, old,
                       newtype);
  std::vector<MPI_Datatype> members;
  members.reserve(count);
  for (const Ref<Datatype>& member : recipe.datatypes)
    members.push_back(HandleOf(*member));
  return TypeCreateStruct(count, lengths, displacements, members.data(),
                          newtype, next.is_large());
}

}  // namespace

absl::StatusOr<Ref<Datatype>> FollowRecipe(const Recipe& recipe) {
  if (recipe.combiner == MPI_COMBINER_DUP) return recipe.datatypes.front();
  MPI_Datatype handle = MPI_DATATYPE_NULL;
  if (recipe.combiner == MPI_COMBINER_RESIZED) {
    RecipeReader next(recipe);
    const Integers bounds = next.Offsets(2, Unit::kBytes);
    PCOMM_RETURN_IF_ERROR(TypeCreateResized(*recipe.datatypes.front(),
                                            bounds[0], bounds[1], handle,
                                            next.is_large()));
  } else if (recipe.combiner == MPI_COMBINER_SUBARRAY ||
             recipe.combiner == MPI_COMBINER_DARRAY) {
    PCOMM_RETURN_IF_ERROR(FollowArrayRecipe(recipe, handle));
  } else {
    PCOMM_RETURN_IF_ERROR(FollowCountedRecipe(recipe, handle));
  }
  Ref<Datatype> made(*Find<Datatype>(handle));
  Retire(*made);
  return made;
}

}  // namespace pcomm::mpi_internal
