// A named call tells traces and the reports of long waits what the program has
// asked for. Declare one where a public call enters the core or a higher layer:
//
//   const NamedCall named(deadline, [&] {
//     return CallFacts{.name = "Send", .site = SiteOf(group), .tag = 5};
//   });
//
// The function runs only if somebody asks, so a call that is not traced pays
// for a few stores and two tests.

#ifndef PCOMM_CORE_NAMED_CALL_H_
#define PCOMM_CORE_NAMED_CALL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/optimization.h"
#include "pcomm/base/envelope.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/match_pattern.h"
#include "pcomm/datatype/element_type.h"
#include "pcomm/progress/deadline.h"

namespace pcomm::internal {

class GroupRecord;
struct CallSlice;
struct SpanState;

// Says where a call is made. Without a runtime, the call is not shown.
struct CallSite {
  Runtime* runtime = nullptr;
  const GroupRecord* group = nullptr;
};

// Leaves out the calls that the library makes for itself, in groups of its own.
CallSite SiteOf(const GroupState* group);
// Is for a higher layer, whose private twin stands for the program's group.
CallSite SiteOfTwin(const GroupState* twin);

struct CallFacts {
  std::string name;
  CallSite site;
  MatchPattern partner = {};  // It holds a rank of the group, and a tag.
  std::optional<size_t> bytes = std::nullopt;
  std::string detail = {};  // It completes the name, as "of 4 float64" does.
  // The call's channels are the library's own, and mean nothing to the program.
  bool hides_channels = false;
};

// It stays set once any job of the process has had a trace.
inline constinit std::atomic<bool> some_job_is_traced = false;

// Returns null if the call is not traced.
CallSlice* OpenSlice(CallFacts&& facts);
void NoteArrival(CallSlice& slice, Envelope envelope, size_t bytes);
void CloseSlice(CallSlice* slice);
void RewordWait(const CallFacts& facts, WaitDescription& wait);

// This half of a named call is its slice of the trace.
class TracedCall {
 public:
  template <typename GetFacts>
  [[gnu::always_inline]] explicit TracedCall(const GetFacts& get_facts,
                                             bool is_shown = true) {
    if (ABSL_PREDICT_FALSE(
            some_job_is_traced.load(std::memory_order_relaxed)) &&
        is_shown) {
      slice_ = Open(get_facts);
    }
  }
  TracedCall(const TracedCall&) = delete;
  TracedCall& operator=(const TracedCall&) = delete;
  [[gnu::always_inline]] ~TracedCall() {
    if (ABSL_PREDICT_FALSE(slice_ != nullptr)) CloseSlice(slice_);
  }

  // Shows the message that has come, in place of the pattern. Returns its
  // argument.
  [[gnu::always_inline]] Envelope Arrived(Envelope envelope,
                                          const ElementType& type) const {
    if (ABSL_PREDICT_FALSE(slice_ != nullptr)) {
      NoteArrival(*slice_, envelope, envelope.count * type.size());
    }
    return envelope;
  }

 private:
  template <typename GetFacts>
  [[gnu::cold, gnu::noinline]] static CallSlice* Open(GetFacts get_facts) {
    return OpenSlice(get_facts());
  }

  CallSlice* slice_ = nullptr;
};

// Of several calls that share a deadline, the outermost counts. With kDoNotWait
// none does, since a program may try thousands of times.
inline bool IsOutermost(const Deadline& deadline) {
  return deadline.waits() && deadline.context() == nullptr;
}

// This half words its waits. A call with a fast path declares it only after
// that.
template <typename GetFacts>
class NamedWaits final : private WaitContext {
 public:
  [[gnu::always_inline]] NamedWaits(const Deadline& deadline,
                                    GetFacts get_facts)
      : deadline_(IsOutermost(deadline) ? &deadline : nullptr),
        get_facts_(get_facts) {
    if (deadline_ != nullptr) deadline_->set_context(this);
  }
  NamedWaits(const NamedWaits&) = delete;
  NamedWaits& operator=(const NamedWaits&) = delete;
  [[gnu::always_inline]] ~NamedWaits() {
    if (deadline_ != nullptr) deadline_->set_context(nullptr);
  }

 private:
  [[gnu::cold]] void Reword(WaitDescription& wait) const override {
    RewordWait(get_facts_(), wait);
  }

  const Deadline* const deadline_;
  const GetFacts get_facts_;
};

template <typename GetFacts>
class NamedCall : public TracedCall {
 public:
  [[gnu::always_inline]] NamedCall(const Deadline& deadline, GetFacts get_facts)
      : TracedCall(get_facts, IsOutermost(deadline)),
        waits_(deadline, get_facts) {}

 private:
  const NamedWaits<GetFacts> waits_;
};

// These two are the untyped half of pcomm/trace_span.h.
Handle<SpanState> OpenSpan(const GroupState* group, std::string_view name);
void Drop(SpanState* span);

}  // namespace pcomm::internal

#endif  // PCOMM_CORE_NAMED_CALL_H_
