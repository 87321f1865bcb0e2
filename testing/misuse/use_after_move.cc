// No compiler rejects this. .ci/tidy.py requires that clang-tidy does.

#include <utility>

#include "pcomm/pcomm.h"

namespace pcomm::misuse {

void WriteAfterSending(Loan<int> loan) {
  std::move(loan).Send(1).IgnoreError();
  loan.span()[0] = 1;
}

}  // namespace pcomm::misuse
