#include "opctl/control/settings_file.h"

#include "libsample/base/error.h"

namespace opsample {
namespace {

constexpr const char* kSettingsFile = "settings.conf";
constexpr std::size_t kLargestSettingsFile = 1 << 20;

}  // namespace

Settings load_settings(const SessionDirectory& directory) {
  const std::string path = directory.shown_path(kSettingsFile);
  const Fd file = directory.open(kSettingsFile);
  if (!file && errno == ENOENT) return {};
  if (!file) throw Error("cannot read {}: {}; correct that, or remove it", path, open_failure());
  const auto text = read_all(file, kLargestSettingsFile);
  if (!text) throw Error("{} is larger than 1 MiB; shorten or remove it", path);
  return Settings::from_text(*text, path);
}

void store_settings(const SessionDirectory& directory, const Settings& settings) {
  directory.replace(kSettingsFile,
                    "# What opctl remembers; opctl(1) lists the keys.\n" + settings.to_text());
}

}  // namespace opsample
