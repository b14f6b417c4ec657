#include "libsample/control/sharing.h"

namespace opsample {

std::vector<std::string> share_session(const SessionDirectory& directory,
                                       const Settings& settings) {
  std::vector<Reader> readers;
  const auto user = sudo_user();
  if (user && (!directory.owner() || directory.owner()->user != user->user)) {
    readers.push_back({Reader::Kind::kUser, user->user});
  }
  if (!settings.group.empty())
    readers.push_back({Reader::Kind::kGroup, find_group(settings.group)});
  if (auto warning = directory.share_with(readers)) return {std::move(*warning)};
  return {};
}

}  // namespace opsample
