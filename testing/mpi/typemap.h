// This is the plain model of a datatype. It calls nothing of MPI.

#ifndef PCOMM_TESTING_MPI_TYPEMAP_H_
#define PCOMM_TESTING_MPI_TYPEMAP_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace pcomm::mpi_test {

struct Element {
  int size;
  int external_size = size;
  int parts = 1;  // A complex number has two.
};

struct Typemap {
  struct Entry {
    Element element;
    int64_t offset;
  };
  struct Bounds {
    int64_t lower = 0;
    int64_t upper = 0;
  };

  // Adds `count` copies of `old`, an extent apart, from `offset` on.
  void Add(const Typemap& old, int64_t count, int64_t offset) {
    for (int64_t copy = 0; copy < count; ++copy) {
      const int64_t shift = offset + copy * old.extent();
      Cover(marked, old.marked, shift);
      Cover(padded, old.padded, shift);
      for (const Entry& entry : old.entries)
        entries.push_back({entry.element, entry.offset + shift});
      if (old.padded) alignment = std::max(alignment, old.alignment);
    }
  }

  // As in other MPIs, only a struct is padded.
  void Pad() {
    while (padded && !marked && extent() % alignment != 0) ++padded->upper;
  }

  Bounds bounds() const { return marked.value_or(padded.value_or(Bounds())); }
  int64_t extent() const { return bounds().upper - bounds().lower; }

  Bounds TrueBounds() const {
    std::optional<Bounds> all;
    for (const auto& [element, offset] : entries)
      Cover(all, Bounds{0, element.size}, offset);
    return all.value_or(Bounds());
  }

  // Returns the offset of each byte, in the order of a message.
  std::vector<int64_t> Bytes() const {
    std::vector<int64_t> offsets;
    for (const auto& [element, offset] : entries) {
      for (int byte = 0; byte < element.size; ++byte)
        offsets.push_back(offset + byte);
    }
    return offsets;
  }

  static void Cover(std::optional<Bounds>& all, std::optional<Bounds> more,
                    int64_t shift) {
    if (!more) return;
    const Bounds moved = {more->lower + shift, more->upper + shift};
    all = {std::min(all.value_or(moved).lower, moved.lower),
           std::max(all.value_or(moved).upper, moved.upper)};
  }

  std::vector<Entry> entries = {};
  std::optional<Bounds> padded = {};  // These are the bounds of the entries.
  std::optional<Bounds> marked = {};  // These outweigh them.
  int alignment = 1;
};

}  // namespace pcomm::mpi_test

#endif  // PCOMM_TESTING_MPI_TYPEMAP_H_
