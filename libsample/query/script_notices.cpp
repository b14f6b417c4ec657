#include "libsample/query/script_notices.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/runtimes.h"

namespace opsample {
namespace {

constexpr double kGoodShare = 10;  // percent

template <class Test>
double share_where(const Profile& profile, Test test) {
  std::uint64_t part = 0;
  std::uint64_t all = 0;
  for (const Entry& entry : profile.entries) {
    if (entry.column != 0) continue;
    all += entry.cost.weight;
    if (test(*entry.site)) part += entry.cost.weight;
  }
  return percent_of(part, all);
}

bool is_cpython(const CodeImage& image) {
  return image.row.kind == ImageKind::kElf &&
         (runtime_by_name(image.row.path) == Language::kPython ||
          std::ranges::count(image.functions, kEvaluationLoop, &Function::name) > 0);
}

// By a name such as "python3.8" or "libpython3.13t.so.1.0", where "t" is for free-threaded.
bool is_unknown_version(std::string_view name) {
  constexpr int kOldest = 9;
  constexpr int kNewest = 14;
  if (name.find("python2") != std::string_view::npos) return true;
  constexpr std::string_view kMajor = "python3.";
  const std::size_t at = name.find(kMajor);
  if (at == std::string_view::npos) return false;
  name.remove_prefix(at + kMajor.size());
  const std::string_view digits = name.substr(0, name.find_first_not_of("0123456789"));
  const auto minor = parse_integer<int>(digits);
  return minor &&
         (*minor < kOldest || *minor > kNewest || name.substr(digits.size()).starts_with('t'));
}

}  // namespace

void suggest_script_frames(Profile& profile) {
  std::vector<std::string> titles;
  for (const Language language : profile.languages) titles.emplace_back(language_title(language));
  profile.notices.push_back(
      fmt::format("the session has {} frames; --frames=mixed shows the scripts' functions and "
                  "lines in place of the runtime's",
                  join(titles, " and ")));
}

void suggest_charging_scripts(Profile& profile) {
  constexpr double kWorthMentioning = 25;
  const double share = share_where(profile, [](const Site& site) { return site.code == nullptr; });
  if (share < kWorthMentioning || profile.callers.empty()) return;
  profile.notices.push_back(
      fmt::format("{:.1f}% is in native code and the kernel; --frames=script charges what a script "
                  "calls to its lines",
                  share));
}

void explain_missing_python(Profile& profile) {
  // Of a fleet, only the scripts in the selected stacks are known, and only samples have any.
  if (profile.is_of_fleet && profile.columns.front().row.kind != EventKind::kSamples) return;
  if (profile.languages.contains(Language::kPython)) return;
  for (const CodeImage& image : profile.images) {
    if (!is_cpython(image) ||
        share_where(profile, [&](const Site& site) { return site.image == &image; }) < kGoodShare)
      continue;
    const std::string_view name = base_name(image.row.path);
    profile.notices.push_back(fmt::format(
        "no Python functions or lines for {}: {}", name,
        is_unknown_version(name)
            ? "this version is not known; they are read from CPython 3.9 to 3.14, unless it is "
              "free-threaded"
            : "they are read by BPF, from CPython 3.9 to 3.14; record as root with -g, and with no "
              "other --unwind than bpf"));
    return;
  }
}

}  // namespace opsample
