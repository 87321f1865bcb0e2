#ifndef PCOMM_TELEMETRY_OPEN_SPANS_H_
#define PCOMM_TELEMETRY_OPEN_SPANS_H_

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pcomm/base/errors.h"

namespace pcomm::internal {

// Lists the spans that a rank's threads are in, for the reports of their waits.
class OpenSpans {
 public:
  struct Span {
    std::string name;
    const void* thread;
  };

  // The span must stay where it is until it is removed.
  void Add(const Span& span) { spans_.push_back(&span); }
  void Remove(const Span& span) { std::erase(spans_, &span); }
  bool empty() const { return spans_.empty(); }

  // Appends words like ", within 'step' > 'halo'" if that thread is in any.
  void AppendTo(std::string& text, const void* thread) const {
    const char* separator = ", within ";
    for (const Span* span : spans_) {
      if (span->thread != thread) continue;
      absl::StrAppend(&text, separator, Quoted(span->name));
      separator = " > ";
    }
  }

 private:
  std::vector<const Span*> spans_;  // Outer ones come first.
};

}  // namespace pcomm::internal

#endif  // PCOMM_TELEMETRY_OPEN_SPANS_H_
