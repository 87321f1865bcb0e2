// An object is what a handle names. It lives until the program has freed it and
// no other object refers to it. All of this needs the face's lock; see
// process.h.

#ifndef PCOMM_MPI_OBJECT_H_
#define PCOMM_MPI_OBJECT_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "pcomm/mpi/check/hooks.h"

namespace pcomm::mpi_internal {

// Holds a variable that is never destroyed, since a program may call MPI from
// its own exit handlers.
template <typename T>
union Immortal {
  template <typename... Arguments>
  constexpr explicit Immortal(Arguments... arguments) : value(arguments...) {}
  ~Immortal() {}

  T value;
};

class HandleTable;

class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object();

  // The program cannot free a predefined object.
  bool is_predefined() const { return is_predefined_; }
  void MakePredefined() {
    is_predefined_ = true;
    Retain();
  }

  // Returns how many of its handles the program has yet to free.
  size_t handles() const { return handles_; }

  void Retain() { ++references_; }
  void Release() {
    if (--references_ == 0) delete this;
  }

 private:
  friend class HandleTable;

  size_t references_ = 0;
  size_t handles_ = 0;
  // It is null until the object has a slot there.
  HandleTable* table_ = nullptr;
  uint32_t bits_ = 0;
  bool is_predefined_ = false;
};

// Keeps an object alive. Unlike a shared pointer it costs no atomic update.
template <typename T>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T& object) : object_(&object) { object_->Retain(); }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) object_->Retain();
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->Release();
  }

  T* get() const { return static_cast<T*>(object_); }
  T& operator*() const { return *get(); }
  T* operator->() const { return get(); }

 private:
  Object* object_ = nullptr;
};

template <typename T, typename... Arguments>
Ref<T> Make(Arguments&&... arguments) {
  return Ref<T>(*new T(std::forward<Arguments>(arguments)...));
}

// A handle is an int in one ABI and a pointer in the other, but in both it
// holds only 32 bits.
template <typename Handle>
uint64_t BitsOf(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return std::bit_cast<uintptr_t>(handle);
  } else {
    return static_cast<uint32_t>(handle);
  }
}

template <typename Handle>
int IntOf(Handle handle) {
  return static_cast<int>(BitsOf(handle));
}

template <typename Handle>
Handle FromInt(int bits) {
  if constexpr (std::is_pointer_v<Handle>) {
    return std::bit_cast<Handle>(uintptr_t{static_cast<uint32_t>(bits)});
  } else {
    return bits;
  }
}

// The handles of each kind have a range of their own, so that one of another
// kind is seen to be wrong.
enum class Kind : uint32_t {
  kComm = 1,
  kGroup,
  kDatatype,
  kErrhandler,
  kOp,
  kInfo,
  kKeyval,
  kMessage,
  kRequest,
  kWin,
  kFile,
};

// Finds the objects of one kind by their handles.
class HandleTable {
 public:
  constexpr explicit HandleTable(Kind kind)
      : first_bits_(0xc0000000 | static_cast<uint32_t>(kind) << 26) {}

  // Returns null if there is no such object.
  Object* Find(uint64_t bits) const {
    if (bits - first_bits_ < slots_.size()) return slots_[bits - first_bits_];
    for (uint8_t place = PlaceOf(bits);; ++place) {
      const Object* const object = predefined_[place];
      if (object == nullptr || object->bits_ == bits) return predefined_[place];
    }
  }

  // Some of these are null, and none is predefined.
  const std::vector<Object*>& objects() const { return slots_; }

  // A kind may have up to 255 of these.
  void Predefine(Object& object, uint64_t bits) {
    uint8_t place = PlaceOf(bits);
    while (predefined_[place] != nullptr) ++place;
    predefined_[place] = &object;
    object.bits_ = static_cast<uint32_t>(bits);
    object.MakePredefined();
  }

  uint32_t BitsOf(Object& object) {
    if (object.bits_ != 0) return object.bits_;
    object.table_ = this;
    if (free_slots_.empty()) {
      slots_.push_back(&object);
      return object.bits_ =
                 first_bits_ + static_cast<uint32_t>(slots_.size() - 1);
    }
    const uint32_t slot = free_slots_.back();
    free_slots_.pop_back();
    slots_[slot] = &object;
    return object.bits_ = first_bits_ + slot;
  }

  static void CountHandle(Object& object) {
    if (object.is_predefined_) return;
    ++object.handles_;
    object.Retain();
  }
  static void DiscountHandle(Object& object) {
    if (object.is_predefined_) return;
    --object.handles_;
    object.Release();
  }

  void Vacate(const Object& object) {
    slots_[object.bits_ - first_bits_] = nullptr;
    free_slots_.push_back(object.bits_ - first_bits_);
  }

 private:
  static uint8_t PlaceOf(uint64_t bits) {
    return static_cast<uint8_t>(bits + (bits >> 24));
  }

  uint32_t first_bits_;
  std::vector<Object*> slots_;
  std::vector<uint32_t> free_slots_;
  std::array<Object*, 256> predefined_ = {};
};

inline Object::~Object() {
  if (table_ != nullptr) table_->Vacate(*this);
}

// T has a type `Handle`, and the constants `kKind`, `kName` and `kError`, which
// is the error class of a bad handle.
template <typename T>
inline constinit Immortal<HandleTable> table_of(T::kKind);

template <typename T>
T* Find(typename T::Handle handle) {
  return static_cast<T*>(table_of<T>.value.Find(BitsOf(handle)));
}

template <typename T>
T& Predefine(typename T::Handle handle, T* object) {
  table_of<T>.value.Predefine(*object, BitsOf(handle));
  return *object;
}

// Returns a handle that the program need not free, as for a callback.
template <typename T>
typename T::Handle HandleOf(T& object) {
  return FromInt<typename T::Handle>(
      static_cast<int>(table_of<T>.value.BitsOf(object)));
}

// Returns a handle that keeps the object, until Retire is called for it.
template <typename T>
typename T::Handle Publish(T& object) {
  if (ABSL_PREDICT_FALSE(check::is_on)) check::NoteHandle(object);
  HandleTable::CountHandle(object);
  return HandleOf(object);
}
inline void Retire(Object& object) { HandleTable::DiscountHandle(object); }

}  // namespace pcomm::mpi_internal

#endif  // PCOMM_MPI_OBJECT_H_
