#include "pcomm/core/named_call.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "pcomm/base/json.h"
#include "pcomm/core/states.h"
#include "pcomm/telemetry/open_spans.h"
#include "pcomm/telemetry/tracer.h"
#include "pcomm/telemetry/wait_description.h"

namespace pcomm::internal {

// A call may drop its own handle, so its slice keeps what it needs of that.
struct CallSlice : HandleState {
  CallFacts facts;
  std::shared_ptr<const RankMap> members;
  Tracer::OpenSlice open;
};

struct SpanState : HandleState {
  OpenSpans::Span span;
  Tracer::OpenSlice open = {};
};

namespace {

std::string ArgsOf(const CallSlice& slice) {
  const CallFacts& facts = slice.facts;
  std::vector<std::string> args;
  if (const RankMap* const members = slice.members.get()) {
    args.push_back(R"("group":)" + JsonString(members->Describe()));
    if (const int64_t peer = facts.partner.source;
        peer >= 0 && peer < members->size()) {
      args.push_back(absl::StrCat(R"("peer":)",
                                  members->JobRankOf(static_cast<int>(peer))));
    }
  }
  if (facts.partner.tag != MatchPattern::kAny) {
    args.push_back(absl::StrCat(R"("tag":)", facts.partner.tag));
  }
  if (facts.bytes) args.push_back(absl::StrCat(R"("bytes":)", *facts.bytes));
  if (!facts.detail.empty()) {
    args.push_back(R"("detail":)" + JsonString(facts.detail));
  }
  return absl::StrJoin(args, ",");
}

}  // namespace

CallSite SiteOf(const GroupState* group) {
  return group == nullptr ? CallSite() : SiteOf(*group, group->record);
}

CallSite SiteOfTwin(const GroupState* twin) {
  return {twin->runtime.get(), twin->record.get()};
}

CallSlice* OpenSlice(CallFacts&& facts) {
  const auto [runtime, group] = facts.site;
  if (runtime == nullptr || runtime->inherited() ||
      runtime->tracer() == nullptr) {
    return nullptr;
  }
  return new CallSlice{{runtime->shared_from_this()},
                       std::move(facts),
                       group == nullptr ? nullptr : group->shared_members(),
                       runtime->tracer()->Open()};
}

void NoteArrival(CallSlice& slice, Envelope envelope, size_t bytes) {
  slice.facts.partner = MatchPattern(envelope.source, envelope.tag);
  slice.facts.bytes = bytes;
}

void CloseSlice(CallSlice* slice) {
  // A handler may have forked.
  if (slice->runtime->inherited()) return;
  slice->runtime->tracer()->Close(slice->open, slice->facts.name,
                                  ArgsOf(*slice));
  delete slice;
}

void RewordWait(const CallFacts& facts, WaitDescription& wait) {
  if (facts.site.runtime == nullptr) return;
  if (facts.hides_channels) {
    wait.what = wait.peers.empty()
                    ? "for the other ranks"
                    : "for rank " + absl::StrJoin(wait.peers, " or ");
    wait.hint.clear();
  }
  absl::StrAppend(&wait.what, ", in ", facts.name,
                  facts.detail.empty() ? "" : " ", facts.detail);
  if (facts.bytes) absl::StrAppend(&wait.what, " (", *facts.bytes, " bytes)");
  if (facts.site.group != nullptr) {
    absl::StrAppend(&wait.what, " on ", facts.site.group->members().Describe());
  }
}

Handle<SpanState> OpenSpan(const GroupState* group, std::string_view name) {
  if (!CheckHandle(group).ok()) return nullptr;
  Runtime& runtime = *group->runtime;
  Handle<SpanState> state(
      new SpanState{{group->runtime},
                    {std::string(name), runtime.platform().CurrentThread()}});
  if (runtime.tracer() != nullptr) state->open = runtime.tracer()->Open();
  Call call(runtime);
  call.KeepQuiet();
  call->peers().telemetry().spans().Add(state->span);
  return state;
}

void Drop(SpanState* span) {
  if (span->runtime->inherited()) return;
  if (Tracer* const tracer = span->runtime->tracer()) {
    tracer->Close(span->open, span->span.name, "");
  }
  Call call(*span->runtime);
  call.KeepQuiet();
  call.Outlast(span->runtime);
  call->peers().telemetry().spans().Remove(span->span);
  delete span;
}

}  // namespace pcomm::internal
