// The part of libpmix.so.2's binary interface that pcomm calls. It is declared
// here so that pcomm builds where PMIx's headers are not installed, as with
// most MPI packages.

#ifndef PCOMM_BOOT_PMIX_ABI_H_
#define PCOMM_BOOT_PMIX_ABI_H_

#include <cstddef>
#include <cstdint>

namespace pcomm::internal::pmix {

using Code = int;
inline constexpr Code kSuccess = 0;
inline constexpr Code kDoneAtOnce = -157;  // No callback follows.

inline constexpr uint32_t kWholeJob = UINT32_MAX - 1;  // In place of a rank.
inline constexpr uint8_t kGlobalScope = 3;

enum class Type : uint16_t { kBool = 1, kInt = 6, kUint32 = 14, kBytes = 27 };

struct Process {
  char job[256] = {};
  uint32_t rank = 0;
};

// NOLINTNEXTLINE(bugprone-tagged-union-member-count): `room` is only padding.
struct Value {
  struct Bytes {
    char* data;
    size_t size;
  };

  Type type;
  union {
    void* room[3];  // For the largest of PMIx's own members.
    bool flag;
    int integer;
    uint32_t uint32;
    Bytes bytes;
  };
};

struct Info {
  char key[512];
  uint32_t directives;
  Value value;
};

struct Functions {
  Code (*init)(Process* self, Info* infos, size_t count);
  Code (*finalize)(const Info* infos, size_t count);
  Code (*put)(uint8_t scope, const char* key, Value* value);
  Code (*commit)();
  Code (*start_fence)(const Process* processes, size_t process_count,
                      const Info* infos, size_t count,
                      void (*done)(Code, void* context), void* context);
  // The caller frees the value, and what that points to.
  Code (*get)(const Process* owner, const char* key, const Info* infos,
              size_t count, Value** value);
  Code (*start_get)(const Process* owner, const char* key, const Info* infos,
                    size_t count, void (*done)(Code, Value*, void* context),
                    void* context);
  const char* (*describe)(Code code);
};

}  // namespace pcomm::internal::pmix

#endif  // PCOMM_BOOT_PMIX_ABI_H_
