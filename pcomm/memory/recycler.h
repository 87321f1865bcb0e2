#ifndef PCOMM_MEMORY_RECYCLER_H_
#define PCOMM_MEMORY_RECYCLER_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <new>
#include <string>
#include <utility>

#include "absl/base/config.h"

namespace pcomm::internal {

// Keeps freed heap memory by size, so that a steady stream of short-lived
// objects allocates nothing. It is not thread-safe, and must outlive all that
// it has given out.
class Recycler {
 public:
  Recycler() = default;
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;
  ~Recycler() {
    for (Spare* spare : spares_) {
      while (spare != nullptr) {
        ::operator delete(std::exchange(spare, spare->next));
      }
    }
  }

  void* Take(size_t size) {
    if (size > kLargestKept) return ::operator new(size);
    const size_t index = ClassOf(size);
    Spare*& first = spares_[index];
    if (first == nullptr) return ::operator new(SizeOfClass(index));
    kept_ -= SizeOfClass(index);
    return std::exchange(first, first->next);
  }

  // `size` is the one that the memory was taken with.
  void Give(void* memory, size_t size) {
    if (size > kLargestKept || kept_ >= kMostBytes) {
      return ::operator delete(memory);
    }
    const size_t index = ClassOf(size);
    spares_[index] = new (memory) Spare{spares_[index]};
    kept_ += SizeOfClass(index);
  }

 private:
  struct Spare {
    Spare* next;
  };

  static constexpr size_t kSmallest = 64;
  static constexpr size_t kClasses = 11;
  static constexpr size_t kMostBytes = 4 << 20;
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // Memory that is kept would hide a use after its object's end.
  static constexpr size_t kLargestKept = 0;
#else
  static constexpr size_t kLargestKept = kSmallest << (kClasses - 1);
#endif

  static constexpr size_t ClassOf(size_t size) {
    return std::bit_width((std::max(size, kSmallest) - 1) / kSmallest);
  }
  static constexpr size_t SizeOfClass(size_t index) {
    return kSmallest << index;
  }

  std::array<Spare*, kClasses> spares_ = {};
  size_t kept_ = 0;
};

// Lets a container take its memory from a recycler.
template <typename T>
class Recycled {
 public:
  using value_type = T;

  // NOLINTBEGIN(google-explicit-constructor): containers convert allocators.
  Recycled(Recycler& recycler) : recycler_(&recycler) {}
  template <typename Other>
  Recycled(const Recycled<Other>& other) : recycler_(&other.recycler()) {}
  // NOLINTEND(google-explicit-constructor)

  // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer.
  T* allocate(size_t count) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    return static_cast<T*>(recycler_->Take(count * sizeof(T)));
  }
  void deallocate(T* memory, size_t count) {
    recycler_->Give(static_cast<void*>(memory), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)

  Recycler& recycler() const { return *recycler_; }
  bool operator==(const Recycled&) const = default;

 private:
  Recycler* recycler_;
};

using RecycledString =
    std::basic_string<char, std::char_traits<char>, Recycled<char>>;

}  // namespace pcomm::internal

#endif  // PCOMM_MEMORY_RECYCLER_H_
