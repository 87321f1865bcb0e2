#ifndef PCOMM_BASE_JSON_H_
#define PCOMM_BASE_JSON_H_

#include <string>
#include <string_view>

namespace pcomm::internal {

// `text` as a JSON string, with its quotes. From the first byte that is not
// UTF-8 on, it is read as Latin-1.
std::string JsonString(std::string_view text);

}  // namespace pcomm::internal

#endif  // PCOMM_BASE_JSON_H_
