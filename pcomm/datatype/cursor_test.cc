#include "pcomm/datatype/cursor.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <random>
#include <span>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "pcomm/datatype/datatype.h"

namespace pcomm::internal {
namespace {

static_assert(std::is_trivially_copyable_v<Cursor>);

using Bytes = std::vector<std::byte>;

// Lists the offset of each byte of a message.
std::vector<ptrdiff_t> OffsetsOf(const Datatype& layout) {
  std::vector<ptrdiff_t> offsets;
  for (const auto [offset, size] : layout.runs()) {
    for (size_t i = 0; i < size; ++i) {
      offsets.push_back(offset + static_cast<ptrdiff_t>(i));
    }
  }
  for (size_t axis = layout.axes().size(); axis-- > 0;) {
    const auto [count, stride] = layout.axes()[axis];
    const size_t once = offsets.size();
    for (size_t i = once; i < once * count; ++i) {
      offsets.push_back(offsets[i - once] + stride);
    }
  }
  return offsets;
}

class CursorTest : public ::testing::Test {
 protected:
  size_t Between(size_t least, size_t most) {
    return least + random_() % (most - least + 1);
  }

  ptrdiff_t Within(ptrdiff_t most) {
    return static_cast<ptrdiff_t>(Between(0, 2 * most)) - most;
  }

  Bytes Noise(size_t size) {
    Bytes bytes(size);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_());
    return bytes;
  }

  // Runs and repetitions may overlap and go backwards.
  Datatype RandomLayout() {
    Datatype layout;
    for (size_t runs = Between(0, 1) == 0 ? 1 : Between(2, 9); runs > 0;
         --runs) {
      const size_t sizes[] = {size_t{1} << Between(0, 4), Between(1, 70),
                              Between(1, 300)};
      layout.Append({Within(500), sizes[Between(0, 2)]});
    }
    for (size_t axes = Between(0, 6); axes > 0 && layout.size() < 2000;
         --axes) {
      layout.Repeat({Between(2, Between(0, 3) == 0 ? 12 : 3), Within(1200)});
    }
    return layout;
  }

  // Packs and unpacks the first `size` bytes in steps of up to `longest_step`.
  void Check(const Datatype& layout, size_t size, size_t longest_step) {
    const std::vector<ptrdiff_t> offsets = OffsetsOf(layout);
    // The memory has no slack, so that a sanitizer sees any access beyond it.
    const ptrdiff_t low = std::min<ptrdiff_t>(0, std::ranges::min(offsets));
    const ptrdiff_t high = std::max<ptrdiff_t>(0, std::ranges::max(offsets));
    Bytes source = Noise(high - low + 1);
    Bytes target(source.size());
    Bytes expected = target;
    Cursor packer(source.data() - low, size, &layout);
    Cursor unpacker(target.data() - low, size, &layout);
    for (size_t done = 0; done < size;) {
      const Bytes fresh =
          Noise(std::min(Between(0, longest_step), size - done));
      Bytes packed(fresh.size());
      packer.Pack(packed);
      unpacker.Unpack(fresh);
      for (size_t i = 0; i < fresh.size(); ++i, ++done) {
        ASSERT_EQ(packed[i], source[offsets[done] - low]) << "byte " << done;
        expected[offsets[done] - low] = fresh[i];
      }
      ASSERT_EQ(packer.left(), size - done);
      ASSERT_EQ(unpacker.left(), size - done);
    }
    ASSERT_TRUE(target == expected);
  }

 private:
  std::mt19937 random_{1};
};

TEST_F(CursorTest, RandomLayoutsAgreeWithACopyByteByByte) {
  for (int trial = 0; trial < 1000 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Datatype layout = RandomLayout();
    Check(layout, trial % 4 == 0 ? Between(0, layout.size()) : layout.size(),
          size_t{1} << Between(1, 14));
  }
}

TEST_F(CursorTest, RunsMayHaveAnySize) {
  for (size_t size = 1; size <= 260 && !HasFailure(); ++size) {
    SCOPED_TRACE(size);
    Datatype layout;
    layout.Append({3, size});
    layout.Repeat({5, 270});
    layout.Repeat({2, 1400});
    Check(layout, layout.size(), 8 * size);
  }
}

TEST_F(CursorTest, BytesInOnePieceMoveAsByMemmove) {
  for (size_t size = 0; size <= 20; ++size) {
    for (size_t to = 0; to <= 40; ++to) {
      Bytes packed = Noise(60);
      Bytes unpacked = packed;
      Bytes expected = packed;
      std::memmove(&expected[to], &expected[20], size);
      Cursor(&packed[20], size).Pack({&packed[to], size});
      Cursor(&unpacked[to], size).Unpack({&unpacked[20], size});
      ASSERT_EQ(packed, expected);
      ASSERT_EQ(unpacked, expected);
    }
  }
}

TEST_F(CursorTest, AnEmptyMessageNeedsNoMemory) {
  const Datatype empty;
  for (Cursor cursor : {Cursor(), Cursor(nullptr, 0, &empty)}) {
    cursor.Pack({});
    cursor.Unpack({});
    EXPECT_EQ(cursor.left(), 0);
  }
}

}  // namespace
}  // namespace pcomm::internal
