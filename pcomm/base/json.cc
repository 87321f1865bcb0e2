#include "pcomm/base/json.h"

#include <cstdint>
#include <cwchar>
#include <locale>

#include "absl/strings/str_format.h"

namespace pcomm::internal {

std::string JsonString(std::string_view text) {
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const std::u8string units(text.begin(), text.end());
  std::mbstate_t state = {};
  int well_formed = std::use_facet<Utf8>(std::locale::classic())
                        .length(state, units.data(),
                                units.data() + units.size(), units.size());
  std::string json = "\"";
  for (const uint8_t byte : units) {
    const bool is_utf8 = well_formed-- > 0;
    if (byte < ' ' || (byte >= 0x80 && !is_utf8)) {
      absl::StrAppendFormat(&json, "\\u%04x", byte);
      continue;
    }
    if (byte == '"' || byte == '\\') json += '\\';
    json += static_cast<char>(byte);
  }
  return json + '"';
}

}  // namespace pcomm::internal
