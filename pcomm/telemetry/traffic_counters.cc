#include "pcomm/telemetry/traffic_counters.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "pcomm/base/errors.h"

namespace pcomm::internal {
namespace {

void Add(Counters& sum, const Counters& more) {
  sum.messages += more.messages;
  sum.bytes += more.bytes;
  sum.wire_bytes += more.wire_bytes;
  sum.stalled += more.stalled;
}

void AppendLines(std::string& table, int rank, const Flow& flow,
                 std::string_view title) {
  for (const bool sent : {true, false}) {
    const Counters& counters = sent ? flow.sent : flow.received;
    if (counters.messages == 0) continue;
    absl::StrAppendFormat(
        &table, "pcomm: %4d %2s %-4d %-11s %10d %14d %14d %10.3f  %s\n", rank,
        sent ? "->" : "<-", flow.peer.value(), flow.carrier, counters.messages,
        counters.bytes, counters.wire_bytes,
        absl::ToDoubleMilliseconds(counters.stalled), title);
  }
}

}  // namespace

TrafficCounters::Entry::Entry(TrafficCounters& traffic, int peer,
                              std::string_view channel)
    : traffic_(traffic),
      row_(traffic.rows_.try_emplace({peer, std::string(channel)}).first) {
  ++row_->second.entries;
}

TrafficCounters::Entry::~Entry() {
  Rows& rows = traffic_.rows_;
  if (--row_->second.entries > 0 || rows.size() <= kMostRows) return;
  const Rows::node_type closed = rows.extract(row_);
  Row& others = rows[{closed.key().peer, std::string(kOthers)}];
  Add(others.sent, closed.mapped().sent);
  Add(others.received, closed.mapped().received);
}

void TrafficCounters::AddClosed(const Flow& flow) {
  const Entry entry(*this, flow.peer.value(), flow.channel);
  Add(entry.sent(), flow.sent);
  Add(entry.received(), flow.received);
}

void TrafficCounters::Unlist(const Source& source) {
  sources_.erase(&source);
  std::vector<Flow> flows;
  source.AppendFlows(flows);
  for (const Flow& flow : flows) AddClosed(flow);
}

Traffic TrafficCounters::Read(
    std::vector<Flow> open,
    absl::FunctionRef<std::string_view(int peer)> carrier_to) const {
  for (const Source* const source : sources_) source->AppendFlows(open);
  Rows rows = rows_;
  for (const Flow& flow : open) {
    Row& row = rows[{flow.peer.value(), flow.channel}];
    Add(row.sent, flow.sent);
    Add(row.received, flow.received);
  }
  Traffic traffic;
  for (const auto& [key, row] : rows) {
    if (traffic.peers.empty() || traffic.peers.back().peer != Rank(key.peer)) {
      traffic.peers.push_back(
          {.peer = Rank(key.peer), .carrier = carrier_to(key.peer)});
    }
    Flow& total = traffic.peers.back();
    Add(total.sent, row.sent);
    Add(total.received, row.received);
    traffic.channels.push_back(
        {total.peer, key.channel, total.carrier, row.sent, row.received});
  }
  return traffic;
}

std::string Summarize(int rank, const Traffic& traffic) {
  std::string table = absl::StrFormat(
      "pcomm: rank    peer %-11s %10s %14s %14s %10s  channel\n", "carrier",
      "messages", "bytes", "on the wire", "stalled ms");
  for (const Flow& flow : traffic.channels) {
    AppendLines(table, rank, flow, Quoted(flow.channel));
  }
  Counters sent;
  for (const Flow& flow : traffic.peers) {
    AppendLines(table, rank, flow, "all");
    Add(sent, flow.sent);
  }
  if (sent.wire_bytes < sent.bytes) {
    absl::StrAppendFormat(
        &table,
        "pcomm: compression saved %d of the %d bytes that rank %d sent\n",
        sent.bytes - sent.wire_bytes, sent.bytes, rank);
  }
  return table;
}

}  // namespace pcomm::internal
