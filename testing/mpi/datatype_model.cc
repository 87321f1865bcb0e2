#include "testing/mpi/datatype_model.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mpi.h"
#include "testing/mpi/support.h"
#include "testing/mpi/typemap.h"

namespace pcomm::mpi_test {
namespace {

using Numbers = std::vector<int64_t>;
using Memory = std::vector<uint8_t>;

// A larger datatype is checked, but no other is made of it.
constexpr size_t kMostEntries = 100;
constexpr int64_t kMostReach = 4000;

struct Contents {
  bool operator==(const Contents&) const = default;

  int combiner = MPI_COMBINER_NAMED;
  std::vector<int> integers = {};
  std::vector<MPI_Aint> addresses = {};
  std::vector<MPI_Count> counts = {};
  std::vector<MPI_Datatype> datatypes = {};
};

struct Model {
  MPI_Datatype datatype = MPI_DATATYPE_NULL;
  Typemap native = {};
  Typemap external = {};  // Only its bounds count.
  Contents contents = {};
  bool is_wild = false;  // Then it has no typemaps.
};

Model Basic(MPI_Datatype datatype, Element element) {
  return {
      datatype,
      {{{element, 0}}, {{0, element.size}}, {}, element.size / element.parts},
      {{}, {{0, element.external_size}}}};
}

Model WithInt(MPI_Datatype datatype, int size) {
  Model pair = Basic(datatype, {size});
  pair.native.Add(Basic(MPI_INT, {4}).native, 1, std::max(size, 4));
  pair.native.Pad();
  pair.external.padded = {0, size + 4};
  return pair;
}

// Draws the arguments of one constructor, calls it, and makes its model.
template <bool kLarge>
class Maker {
 public:
  Maker(FuzzInput& input, const std::vector<Model>& pool)
      : input_(input), pool_(pool), may_be_wild_(input.Between(0, 7) == 7) {}

  // Returns the constructor's code.
  int Make(int combiner) {
    made_.contents.combiner = combiner;
    switch (combiner) {
      case MPI_COMBINER_CONTIGUOUS:
        return Contiguous();
      case MPI_COMBINER_VECTOR:
        return Vector<Count>(Form(MPI_Type_vector, MPI_Type_vector_c));
      case MPI_COMBINER_HVECTOR:
        return Vector<Bytes>(
            Form(MPI_Type_create_hvector, MPI_Type_create_hvector_c));
      case MPI_COMBINER_INDEXED:
        return Indexed<Count>(Form(MPI_Type_indexed, MPI_Type_indexed_c));
      case MPI_COMBINER_HINDEXED:
        return Indexed<Bytes>(
            Form(MPI_Type_create_hindexed, MPI_Type_create_hindexed_c));
      case MPI_COMBINER_INDEXED_BLOCK:
        return Blocks<Count>(Form(MPI_Type_create_indexed_block,
                                  MPI_Type_create_indexed_block_c));
      case MPI_COMBINER_HINDEXED_BLOCK:
        return Blocks<Bytes>(Form(MPI_Type_create_hindexed_block,
                                  MPI_Type_create_hindexed_block_c));
      case MPI_COMBINER_STRUCT:
        return Struct();
      case MPI_COMBINER_SUBARRAY:
        return Subarray();
      case MPI_COMBINER_DARRAY:
        return Darray();
      case MPI_COMBINER_RESIZED:
        return Resized();
      default:
        return Duplicate();
    }
  }

  const Model& made() const { return made_; }

 private:
  using Count = std::conditional_t<kLarge, MPI_Count, int>;
  using Bytes = std::conditional_t<kLarge, MPI_Count, MPI_Aint>;

  static auto Form(auto plain, auto large) {
    return std::get<kLarge>(std::pair(plain, large));
  }

  // Draws an argument, and notes it in the contents.
  template <typename T>
  T Draw(int64_t low, int64_t high) {
    using Limits = std::numeric_limits<T>;
    auto value = static_cast<T>(made_.is_wild ? input_.Between(1, 3)
                                              : input_.Between(low, high));
    if (may_be_wild_ && input_.Coin()) {
      made_.is_wild = true;
      value = input_.OneOf(std::array<T, 7>{
          -1, 0, std::numeric_limits<int>::max(), Limits::max() / 4 + 1,
          Limits::max() / 2, Limits::max(), Limits::min()});
    }
    return Note(value);
  }
  template <typename T>
  T Note(T value) {
    if (std::is_same_v<T, int>) {
      made_.contents.integers.push_back(static_cast<int>(value));
    } else if (kLarge) {
      made_.contents.counts.push_back(value);
    } else {
      made_.contents.addresses.push_back(value);
    }
    return value;
  }
  template <typename T>
  std::vector<T> DrawEach(int64_t count, int64_t low, int64_t high) {
    std::vector<T> values(count);
    for (T& value : values) value = Draw<T>(low, high);
    return values;
  }
  template <typename T>
  std::vector<T> DrawPlaces(int64_t count) {
    return CountsBytes() ? DrawEach<T>(count, -20, 60)
                         : DrawEach<T>(count, -3, 8);
  }
  Count DrawListLength() { return Note(input_.Between<Count>(0, 3)); }
  int DrawOrder() {
    return Note(input_.Coin() ? MPI_ORDER_FORTRAN : MPI_ORDER_C);
  }

  // It favours the last one, so that datatypes nest deeply.
  const Model& DrawOld() {
    const Model& old = input_.Coin()
                           ? pool_.back()
                           : pool_[input_.Between<size_t>(0, pool_.size() - 1)];
    made_.contents.datatypes.push_back(old.datatype);
    made_.is_wild |= old.is_wild;
    return old;
  }

  bool CountsBytes() const {
    const int combiner = made_.contents.combiner;
    return combiner == MPI_COMBINER_HVECTOR ||
           combiner == MPI_COMBINER_HINDEXED ||
           combiner == MPI_COMBINER_HINDEXED_BLOCK ||
           combiner == MPI_COMBINER_STRUCT;
  }

  // Does the same to both typemaps of the new datatype, each with that of
  // `old`.
  void Change(const Model& old,
              const std::function<void(Typemap&, const Typemap&)>& change) {
    if (made_.is_wild) return;
    change(made_.native, old.native);
    change(made_.external, old.external);
  }
  void AddBlock(const Model& old, int64_t length, int64_t place) {
    Change(old, [&](Typemap& typemap, const Typemap& part) {
      typemap.Add(part, length, CountsBytes() ? place : place * part.extent());
    });
  }

  // Adds the elements of an array whose coordinates are all taken.
  void AddArray(const Model& old, const std::vector<Count>& sizes, int order,
                const std::function<bool(size_t, int64_t)>& is_taken) {
    if (made_.is_wild) return;
    int64_t elements = 1;
    for (const Count size : sizes) elements *= size;
    for (int64_t index = 0; index < elements; ++index) {
      bool takes = true;
      int64_t rest = index;
      for (size_t i = 0; i < sizes.size(); ++i) {
        const size_t axis = order == MPI_ORDER_C ? sizes.size() - 1 - i : i;
        takes &= is_taken(axis, rest % sizes[axis]);
        rest /= sizes[axis];
      }
      if (takes) AddBlock(old, 1, index);
    }
    Change(old, [&](Typemap& typemap, const Typemap& part) {
      typemap.marked = {0, elements * part.extent()};
    });
  }

  int Contiguous() {
    const auto count = Draw<Count>(0, 4);
    const Model& old = DrawOld();
    AddBlock(old, count, 0);
    return Form(MPI_Type_contiguous, MPI_Type_contiguous_c)(count, old.datatype,
                                                            &made_.datatype);
  }

  template <typename Place>
  int Vector(auto constructor) {
    const auto count = Draw<Count>(0, 4);
    const auto length = Draw<Count>(0, 3);
    const Place stride = DrawPlaces<Place>(1)[0];
    const Model& old = DrawOld();
    for (Count i = 0; i < count && !made_.is_wild; ++i)
      AddBlock(old, length, i * stride);
    return constructor(count, length, stride, old.datatype, &made_.datatype);
  }

  template <typename Place>
  int Indexed(auto constructor) {
    const Count count = DrawListLength();
    const std::vector<Count> lengths = DrawEach<Count>(count, 0, 3);
    const std::vector<Place> places = DrawPlaces<Place>(count);
    const Model& old = DrawOld();
    for (Count i = 0; i < count; ++i) AddBlock(old, lengths[i], places[i]);
    return constructor(count, lengths.data(), places.data(), old.datatype,
                       &made_.datatype);
  }

  template <typename Place>
  int Blocks(auto constructor) {
    const Count count = DrawListLength();
    const auto length = Draw<Count>(0, 3);
    const std::vector<Place> places = DrawPlaces<Place>(count);
    const Model& old = DrawOld();
    for (const Place place : places) AddBlock(old, length, place);
    return constructor(count, length, places.data(), old.datatype,
                       &made_.datatype);
  }

  int Struct() {
    const Count count = DrawListLength();
    const std::vector<Count> lengths = DrawEach<Count>(count, 0, 3);
    const std::vector<Bytes> places = DrawPlaces<Bytes>(count);
    for (Count i = 0; i < count; ++i)
      AddBlock(DrawOld(), lengths[i], places[i]);
    made_.native.Pad();
    return Form(MPI_Type_create_struct, MPI_Type_create_struct_c)(
        count, lengths.data(), places.data(), made_.contents.datatypes.data(),
        &made_.datatype);
  }

  int Subarray() {
    const int axes = Note(input_.Between(1, 3));
    const std::vector<Count> sizes = DrawEach<Count>(axes, 1, 4);
    std::vector<Count> lengths(axes);
    std::vector<Count> starts(axes);
    for (int i = 0; i < axes; ++i) lengths[i] = Draw<Count>(0, sizes[i]);
    for (int i = 0; i < axes; ++i)
      starts[i] = Draw<Count>(0, made_.is_wild ? 0 : sizes[i] - lengths[i]);
    const int order = DrawOrder();
    const Model& old = DrawOld();
    AddArray(old, sizes, order, [&](size_t axis, int64_t at) {
      return at >= starts[axis] && at < starts[axis] + lengths[axis];
    });
    return Form(MPI_Type_create_subarray, MPI_Type_create_subarray_c)(
        axes, sizes.data(), lengths.data(), starts.data(), order, old.datatype,
        &made_.datatype);
  }

  int Darray() {
    const Ints grid = {input_.Between(1, 3), input_.Between(1, 2)};
    const int ranks = Note(grid[0] * grid[1]);
    const int rank = Note(input_.Between(0, ranks - 1));
    const Ints coordinates = {rank / grid[1], rank % grid[1]};
    const int axes = Note(2);
    const std::vector<Count> sizes = DrawEach<Count>(axes, 1, 8);
    Ints kinds(axes);
    for (int i = 0; i < axes; ++i) {
      kinds[i] = Note(grid[i] == 1 && input_.Coin() ? MPI_DISTRIBUTE_NONE
                      : input_.Coin()               ? MPI_DISTRIBUTE_CYCLIC
                                                    : MPI_DISTRIBUTE_BLOCK);
    }
    Ints arguments(axes);
    Numbers blocks(axes);
    for (int i = 0; i < axes; ++i) {
      const int64_t least = kinds[i] == MPI_DISTRIBUTE_CYCLIC || made_.is_wild
                                ? 1
                                : (sizes[i] + grid[i] - 1) / grid[i];
      const bool by_default = input_.Coin();
      arguments[i] = by_default ? Note(MPI_DISTRIBUTE_DFLT_DARG)
                                : Draw<int>(least, least + 2);
      blocks[i] = by_default ? least : arguments[i];
    }
    for (const int each : grid) Note(each);
    const int order = DrawOrder();
    const Model& old = DrawOld();
    AddArray(old, sizes, order, [&](size_t axis, int64_t at) {
      return at / blocks[axis] % grid[axis] == coordinates[axis];
    });
    return Form(MPI_Type_create_darray, MPI_Type_create_darray_c)(
        ranks, rank, axes, sizes.data(), kinds.data(), arguments.data(),
        grid.data(), order, old.datatype, &made_.datatype);
  }

  int Resized() {
    const auto lower = Draw<Bytes>(-16, 16);
    const auto extent = Draw<Bytes>(-8, 64);
    const Model& old = DrawOld();
    Change(old, [&](Typemap& typemap, const Typemap& part) {
      typemap = part;
      typemap.marked = {lower, lower + extent};
    });
    return Form(MPI_Type_create_resized, MPI_Type_create_resized_c)(
        old.datatype, lower, extent, &made_.datatype);
  }

  int Duplicate() {
    const Model& old = DrawOld();
    AddBlock(old, 1, 0);
    return MPI_Type_dup(old.datatype, &made_.datatype);
  }

  FuzzInput& input_;
  const std::vector<Model>& pool_;
  const bool may_be_wild_;
  Model made_;
};

// Returns bytes of which neighbours differ, and also those far apart.
Memory Pattern(size_t size, uint32_t salt) {
  Memory bytes(size);
  for (uint8_t& byte : bytes) byte = (salt = salt * 1664525 + 1013904223) >> 24;
  return bytes;
}

// Holds exactly the bytes that a typemap spans, so that a sanitizer sees any
// access beyond them.
class Buffer {
 public:
  explicit Buffer(const Typemap& typemap)
      : lower_(typemap.TrueBounds().lower),
        bytes_(Pattern(typemap.TrueBounds().upper - lower_, 1)) {}

  bool operator==(const Buffer&) const = default;

  void* base() {
    return std::bit_cast<void*>(std::bit_cast<uintptr_t>(bytes_.data()) -
                                lower_);
  }
  uint8_t& operator[](int64_t offset) { return bytes_[offset - lower_]; }

 private:
  int64_t lower_;
  Memory bytes_;
};

class Checker {
 public:
  explicit Checker(FuzzInput& input) : input_(input) {
    for (MPI_File* const file : {&native_file_, &external_file_})
      Succeed(MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_RDWR,
                            MPI_INFO_NULL, file));
    Succeed(MPI_File_set_view(external_file_, 0, MPI_BYTE, MPI_BYTE,
                              "external32", MPI_INFO_NULL));
  }

  absl::Status Run() && {
    const size_t predefined = pool_.size();
    for (int step = 0; step < 12 && input_.size() > 0 && error_.ok(); ++step)
      input_.Coin() ? MakeAndCheck<true>() : MakeAndCheck<false>();
    // The parts go before the datatypes that are made of them.
    for (size_t i = predefined; i < pool_.size(); ++i)
      Succeed(MPI_Type_free(&pool_[i].datatype));
    for (MPI_File* const file : {&native_file_, &external_file_})
      Succeed(MPI_File_close(file));
    return error_;
  }

 private:
  void Expect(bool holds, std::string_view what) {
    if (!holds)
      error_.Update(absl::InternalError(
          absl::StrCat(what, " after ", pool_.size(), " datatypes")));
  }
  void Succeed(int code) {
    if (code != MPI_SUCCESS) Expect(false, TextOf(code));
  }

  template <bool kLarge>
  void MakeAndCheck() {
    Maker<kLarge> maker(input_, pool_);
    const int code = maker.Make(input_.OneOf(std::array{
        MPI_COMBINER_CONTIGUOUS, MPI_COMBINER_VECTOR, MPI_COMBINER_HVECTOR,
        MPI_COMBINER_INDEXED, MPI_COMBINER_HINDEXED, MPI_COMBINER_INDEXED_BLOCK,
        MPI_COMBINER_HINDEXED_BLOCK, MPI_COMBINER_STRUCT, MPI_COMBINER_SUBARRAY,
        MPI_COMBINER_DARRAY, MPI_COMBINER_RESIZED, MPI_COMBINER_DUP}));
    Model model = maker.made();
    if (!model.is_wild) Succeed(code);
    if (code != MPI_SUCCESS) return;
    Succeed(MPI_Type_commit(&model.datatype));
    CheckContents(model);
    if (model.is_wild) {
      TryAsView(model);
    } else {
      CheckBounds(model);
      CheckAsView(model);
      const int count = input_.Between(0, 3);
      Typemap message;
      message.Add(model.native, count, 0);
      CheckPacking(model.datatype, count, message);
      CheckExternalPacking(model.datatype, count, message);
      CheckShortMessage(model.datatype, count, message);
    }
    if (IsSmall(model)) {
      pool_.push_back(std::move(model));
    } else {
      Succeed(MPI_Type_free(&model.datatype));
    }
  }

  // A huge datatype may stay. Its runs are mostly either few, or more than the
  // face agrees to list, and a fuzzer's build lowers that limit for the rest.
  static bool IsSmall(const Model& model) {
    if (model.is_wild) {
      MPI_Count size = 0;
      MPI_Type_size_c(model.datatype, &size);
      return size <= kMostReach || size >= MPI_Count{1} << 33;
    }
    const auto is_near = [](Typemap::Bounds bounds) {
      return std::max(std::abs(bounds.lower), std::abs(bounds.upper)) <=
             kMostReach;
    };
    return model.native.entries.size() <= kMostEntries &&
           is_near(model.native.bounds()) && is_near(model.native.TrueBounds());
  }

  static Contents Decode(MPI_Datatype datatype) {
    Contents contents;
    std::array<MPI_Count, 4> sizes = {};
    auto& [integers, addresses, counts, datatypes] = sizes;
    MPI_Type_get_envelope_c(datatype, &integers, &addresses, &counts,
                            &datatypes, &contents.combiner);
    if (contents.combiner == MPI_COMBINER_NAMED) return contents;
    contents.integers.resize(integers);
    contents.addresses.resize(addresses);
    contents.counts.resize(counts);
    contents.datatypes.resize(datatypes);
    MPI_Type_get_contents_c(datatype, integers, addresses, counts, datatypes,
                            contents.integers.data(), contents.addresses.data(),
                            contents.counts.data(), contents.datatypes.data());
    return contents;
  }

  // The standard would allow new handles for the parts, but the face gives out
  // the old ones again.
  void CheckContents(const Model& model) {
    const Contents contents = Decode(model.datatype);
    Expect(contents == model.contents, "the contents differ");
    for (MPI_Datatype part : contents.datatypes) {
      const auto old = std::ranges::find(pool_, part, &Model::datatype);
      if (old != pool_.end() && old->contents.combiner != MPI_COMBINER_NAMED)
        Succeed(MPI_Type_free(&part));
    }
  }

  void CheckBounds(const Model& model) {
    const Typemap& typemap = model.native;
    MPI_Count size = 0;
    MPI_Count lower = 0;
    MPI_Count extent = 0;
    Succeed(MPI_Type_size_c(model.datatype, &size));
    Expect(size == std::ssize(typemap.Bytes()), "the size differs");
    Succeed(MPI_Type_get_extent_c(model.datatype, &lower, &extent));
    Expect(lower == typemap.bounds().lower && extent == typemap.extent(),
           "the bounds differ");
    Succeed(MPI_Type_get_true_extent_c(model.datatype, &lower, &extent));
    Expect(lower == typemap.TrueBounds().lower &&
               lower + extent == typemap.TrueBounds().upper,
           "the true bounds differ");
    Succeed(
        MPI_File_get_type_extent_c(external_file_, model.datatype, &extent));
    Expect(extent == model.external.extent(), "the external extent differs");
  }

  bool SetView(const Model& model) {
    return MPI_File_set_view(native_file_, 0, MPI_BYTE, model.datatype,
                             "native", MPI_INFO_NULL) == MPI_SUCCESS;
  }

  void TryAsView(const Model& model) {
    if (!SetView(model)) return;
    MPI_Offset offset = 0;
    MPI_File_get_byte_offset(native_file_, input_.Any<int64_t>(), &offset);
    Expect(offset >= 0, "an offset in the view is negative");
    Succeed(MPI_File_seek(native_file_, 0, MPI_SEEK_END));
  }

  void CheckAsView(const Model& model) {
    const Numbers bytes = model.native.Bytes();
    const bool ascends = std::ranges::adjacent_find(
                             bytes, std::greater_equal()) == bytes.end() &&
                         (bytes.empty() || bytes.front() >= 0);
    Expect(SetView(model) == ascends, "the wrong filetypes are refused");
    const int64_t size = std::ssize(bytes);
    if (!ascends || size == 0 || model.native.extent() <= 0) return;
    const auto position = input_.Between<int64_t>(0, 3 * size);
    MPI_Offset offset = 0;
    Succeed(MPI_File_get_byte_offset(native_file_, position, &offset));
    Expect(offset ==
               position / size * model.native.extent() + bytes[position % size],
           "an offset in the view differs");
  }

  void CheckPacking(MPI_Datatype datatype, int count, const Typemap& message) {
    const Numbers offsets = message.Bytes();
    const int size = static_cast<int>(offsets.size());
    Buffer buffer(message);
    Memory expected;
    for (const int64_t offset : offsets) expected.push_back(buffer[offset]);
    Memory packed(size);
    int position = 0;
    Succeed(MPI_Pack(buffer.base(), count, datatype, packed.data(), size,
                     &position, MPI_COMM_WORLD));
    Expect(packed == expected && position == size, "the packed bytes differ");

    packed = Pattern(size, 2);
    Buffer unpacked = buffer;
    for (int i = 0; i < size; ++i) unpacked[offsets[i]] = packed[i];
    position = 0;
    Succeed(MPI_Unpack(packed.data(), size, &position, buffer.base(), count,
                       datatype, MPI_COMM_WORLD));
    Expect(buffer == unpacked && position == size, "the unpacked bytes differ");
  }

  // Of the elements here, only a long is shorter outside. It has a sign.
  void CheckExternalPacking(MPI_Datatype datatype, int count,
                            const Typemap& message) {
    Buffer buffer(message);
    Buffer unpacked = buffer;
    Memory expected;
    for (const auto& [element, start] : message.entries) {
      const int size = element.size / element.parts;
      const int kept = element.external_size / element.parts;
      for (int64_t at = start; at < start + element.size; at += size) {
        for (int i = kept - 1; i >= 0; --i) expected.push_back(buffer[at + i]);
        const uint8_t sign = buffer[at + kept - 1] >= 0x80 ? 0xff : 0;
        for (int i = 0; i < size; ++i)
          unpacked[at + i] = i < kept ? buffer[at + i] : sign;
      }
    }
    MPI_Aint size = 0;
    Succeed(MPI_Pack_external_size("external32", count, datatype, &size));
    Memory packed(size);
    MPI_Aint position = 0;
    Succeed(MPI_Pack_external("external32", buffer.base(), count, datatype,
                              packed.data(), size, &position));
    Expect(packed == expected, "the external bytes differ");
    position = 0;
    Succeed(MPI_Unpack_external("external32", packed.data(), size, &position,
                                buffer.base(), count, datatype));
    Expect(buffer == unpacked, "the bytes from outside differ");
  }

  void CheckShortMessage(MPI_Datatype datatype, int count,
                         const Typemap& message) {
    const Numbers offsets = message.Bytes();
    const auto elements =
        input_.Between<int64_t>(0, std::ssize(message.entries));
    int size = 0;
    for (int64_t i = 0; i < elements; ++i)
      size += message.entries[i].element.size;
    const Memory sent = Pattern(size, 3);
    Buffer buffer(message);
    Buffer expected = buffer;
    for (int i = 0; i < size; ++i) expected[offsets[i]] = sent[i];
    MPI_Status status = {};
    const int self = RankIn();
    Succeed(MPI_Sendrecv(sent.data(), size, MPI_PACKED, self, 0, buffer.base(),
                         count, datatype, self, 0, MPI_COMM_WORLD, &status));
    Expect(buffer == expected, "the received bytes differ");
    if (offsets.empty()) return;

    MPI_Count counted = 0;
    Succeed(MPI_Get_elements_c(&status, datatype, &counted));
    Expect(counted == elements, "the number of elements differs");
    const int each = static_cast<int>(offsets.size()) / count;
    Expect(CountIn(status, datatype) ==
               (size % each == 0 ? size / each : MPI_UNDEFINED),
           "the count differs");
    status = {};
    Succeed(MPI_Status_set_elements_c(&status, datatype, elements));
    Expect(CountIn(status, MPI_BYTE) == size, "a status has the wrong size");
  }

  FuzzInput& input_;
  std::vector<Model> pool_ = {
      Basic(MPI_CHAR, {1}),       Basic(MPI_SHORT, {2}),
      Basic(MPI_DOUBLE, {8}),     Basic(MPI_C_FLOAT_COMPLEX, {8, 8, 2}),
      Basic(MPI_LONG, {8, 4}),    WithInt(MPI_SHORT_INT, 2),
      WithInt(MPI_DOUBLE_INT, 8), Basic(MPI_INT, {4})};
  MPI_File native_file_ = MPI_FILE_NULL;
  MPI_File external_file_ = MPI_FILE_NULL;
  absl::Status error_;
};

}  // namespace

absl::Status CheckDatatypes(FuzzInput& input) { return Checker(input).Run(); }

}  // namespace pcomm::mpi_test
