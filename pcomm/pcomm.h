// All of pcomm but the codec. Start reading at job.h, group.h and sender.h.

#ifndef PCOMM_PCOMM_H_
#define PCOMM_PCOMM_H_

#if __cplusplus < 202002L
#error \
    "pcomm needs C++20: pass -std=c++20, or in Bazel the flags of docs/bazel.md"
#endif

// IWYU pragma: begin_exports
#include "pcomm/base/envelope.h"
#include "pcomm/base/options.h"
#include "pcomm/base/rank.h"
#include "pcomm/base/status_macros.h"
#include "pcomm/collective_arguments.h"
#include "pcomm/collective_descriptions.h"
#include "pcomm/collective_plan.h"
#include "pcomm/collectives.h"
#include "pcomm/group.h"
#include "pcomm/halo/layouts.h"
#include "pcomm/halo_plan.h"
#include "pcomm/handler.h"
#include "pcomm/job.h"
#include "pcomm/message.h"
#include "pcomm/multicast.h"
#include "pcomm/node_queue.h"
#include "pcomm/pending.h"
#include "pcomm/plain_data.h"
#include "pcomm/receiver.h"
#include "pcomm/reductions.h"
#include "pcomm/region.h"
#include "pcomm/remote.h"
#include "pcomm/scope.h"
#include "pcomm/sender.h"
#include "pcomm/shrink.h"
#include "pcomm/tagged.h"
#include "pcomm/ticket.h"
#include "pcomm/trace_span.h"
#include "pcomm/view.h"
#include "pcomm/wait_set.h"
// IWYU pragma: end_exports

#endif  // PCOMM_PCOMM_H_
