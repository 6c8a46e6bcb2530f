#ifndef PEMAP_DRIVER_OPTIONTABLE_H
#define PEMAP_DRIVER_OPTIONTABLE_H

#include <optional>
#include <string_view>

namespace pemap::driver {

enum class OptionForm { Flag, Joined, Separate, JoinedOrSeparate };

struct OptionInfo {
  std::string_view Name;
  OptionForm Form;
  /// A set of OptionTrait.
  unsigned Traits;
};

/// The entry with the longest name that fits \p Word.
std::optional<OptionInfo> findOption(std::string_view Word);

} // namespace pemap::driver

#endif // PEMAP_DRIVER_OPTIONTABLE_H
