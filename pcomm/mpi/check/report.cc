#include "pcomm/mpi/check/report.h"

#include <cstdio>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "pcomm/mpi/check/ledger.h"
#include "pcomm/mpi/errors.h"

namespace pcomm::mpi_internal::check {
namespace {

constinit thread_local Visit current_visit = {"", nullptr};
constinit uint64_t visit_count = 0;

void PrintReport(std::string_view severity, std::string_view headline,
                 const std::vector<std::string>& lines) {
  std::string text = absl::StrCat("pcomm: rank ", World().rank, ": ", severity,
                                  ": ", headline, "\n");
  for (const std::string& line : lines)
    absl::StrAppend(&text, "  ", line, "\n");
  std::fputs(text.c_str(), stderr);
}

}  // namespace

Visit Enter(const Visit& visit) {
  ++visit_count;
  return std::exchange(current_visit, visit);
}

void Leave(const Visit& outer) {
  if (is_on) TheLedger().SweepFreed();
  current_visit = outer;
}

const Visit& CurrentVisit() { return current_visit; }
uint64_t VisitCount() { return visit_count; }

Caller CurrentCaller() {
  return {FixedText<32>(current_visit.function),
          SiteOfCall(current_visit.return_address)};
}

std::string LocateCall() { return Locate(CurrentCaller().site); }

Step Caller::With(std::string_view arguments) const {
  return {arguments.empty()
              ? std::string(function.view())
              : absl::StrCat(function.view(), "(", arguments, ")"),
          site};
}

std::string WordsFor(const Comm& comm) {
  return comm.name.empty() ? absl::StrCat("a communicator of size ", comm.size)
                           : absl::Utf8SafeCEscape(comm.name);
}

std::string WordsFor(const Step& step) { return step.text + Locate(step.site); }

std::string LineFor(int rank, const Step& step) {
  return absl::StrCat("rank ", rank, ": ", WordsFor(step));
}

std::string OwnLineFor(const Step& step) { return LineFor(World().rank, step); }

absl::Status ReportError(int error_class, std::string_view headline,
                         const std::vector<std::string>& lines) {
  PrintReport("error", headline, lines);
  return NewError(error_class, headline);
}

bool IsFirstTimeAt(const Site& site) {
  static auto* const seen = new std::set<std::pair<uint64_t, uint64_t>>();
  return seen->emplace(site.module, site.offset).second;
}

void ReportWarning(std::string_view headline,
                   const std::vector<std::string>& lines) {
  PrintReport("warning", headline, lines);
}

}  // namespace pcomm::mpi_internal::check
