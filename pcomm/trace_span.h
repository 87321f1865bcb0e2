// A span gives a stretch of the program a name of its own choice.
//
//   {
//     const pcomm::TraceSpan span(world, "backward pass");
//     ...
//   }
//
// A trace shows it as a slice around the calls that the thread makes meanwhile,
// and the report of a wait that goes on and on names the spans that it is in.

#ifndef PCOMM_TRACE_SPAN_H_
#define PCOMM_TRACE_SPAN_H_

#include <string_view>

#include "pcomm/access.h"
#include "pcomm/core/handle.h"
#include "pcomm/core/named_call.h"
#include "pcomm/group.h"

namespace pcomm {

// It lasts until its destruction, and costs about as much as a tagged message.
class TraceSpan {
 public:
  // Any group of the job will do. The name is copied.
  [[nodiscard]] TraceSpan(const Group& group, std::string_view name)
      : state_(internal::OpenSpan(internal::StateOf(group), name)) {}

  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;

 private:
  internal::Handle<internal::SpanState> state_;
};

}  // namespace pcomm

#endif  // PCOMM_TRACE_SPAN_H_
