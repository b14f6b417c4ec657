#include "libsample/base/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

struct Suffix {
  std::string_view suffix;
  double scale;
};

// A number that is not negative, times the scale of its suffix.
std::optional<double> parse_scaled(std::string_view text, std::initializer_list<Suffix> units) {
  text = trim(text);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || !(value >= 0)) return std::nullopt;
  const std::string suffix = lower_case(trim({end, text.end()}));
  for (const Suffix& unit : units) {
    if (unit.suffix == suffix && value * unit.scale < 1e18) return value * unit.scale;
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t parse_count(std::string_view text, std::string_view what, std::uint64_t least,
                          std::uint64_t most) {
  const auto value = parse_integer<std::uint64_t>(trim(text));
  if (value && *value >= least && *value <= most) return *value;
  throw UsageError("{} takes a whole number from {} to {}, not '{}'", what, least, most, text);
}

std::uint64_t parse_size(std::string_view text, std::string_view what) {
  std::string size = lower_case(trim(text));
  if (size.ends_with("ib")) size.resize(size.size() - 2);
  if (size.ends_with('b')) size.pop_back();
  const auto bytes = parse_scaled(size, {{"", 1}, {"k", 1 << 10}, {"m", 1 << 20}, {"g", 1 << 30}});
  if (!bytes) throw UsageError("{} takes a size such as 64K or 2M, not '{}'", what, text);
  return static_cast<std::uint64_t>(*bytes);
}

std::optional<Nanoseconds> read_duration(std::string_view text) {
  const auto span = parse_scaled(text, {{"", 1e9},
                                        {"ms", 1e6},
                                        {"s", 1e9},
                                        {"m", 60e9},
                                        {"min", 60e9},
                                        {"h", 3600e9},
                                        {"d", 86400e9}});
  return span ? std::optional(Nanoseconds(std::llround(*span))) : std::nullopt;
}

bool has_doubtful_unit(std::string_view duration) {
  return parse_scaled(duration, {{"", 1}}) ||
         (read_duration(duration) && trim(duration).ends_with('M'));
}

Nanoseconds parse_duration(std::string_view text, std::string_view what) {
  const auto span = read_duration(text);
  if (!span || span->count() == 0) {
    throw UsageError("{} takes a time such as 10s, 500ms or 2m, not '{}'", what, text);
  }
  return *span;
}

double parse_percent(std::string_view text, std::string_view what, double most) {
  const auto share = parse_scaled(text, {{"", 1}, {"%", 1}});
  if (share && *share <= most) return *share;
  throw UsageError("{} takes a percentage from 0 to {}, such as 0.5, not '{}'", what, most, text);
}

std::vector<Cpu> parse_cpu_list(std::string_view text, std::string_view what) {
  std::set<Cpu> cpus;
  for (const std::string& item : split_list(text)) {
    const auto ends = split(item, '-');
    const auto first = parse_integer<std::uint16_t>(trim(ends.front()));
    const auto last = parse_integer<std::uint16_t>(trim(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last) {
      throw UsageError("{} takes CPU numbers such as 0,2-3, not '{}'", what, text);
    }
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.insert(Cpu{cpu});
  }
  return {cpus.begin(), cpus.end()};
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  const auto size = static_cast<double>(bytes);
  if (bytes < 1 << 20) return fmt::format("{:.0f} KiB", size / (1 << 10));
  if (bytes < 1 << 30) return fmt::format("{:.1f} MiB", size / (1 << 20));
  return fmt::format("{:.1f} GiB", size / (1 << 30));
}

std::string format_duration(Nanoseconds span) {
  const double seconds = in_seconds(span);
  if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 120) return fmt::format("{:.1f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string format_offset(Nanoseconds offset) {
  return fmt::format(
      "{}s",
      static_cast<double>(std::chrono::round<std::chrono::milliseconds>(offset).count()) / 1000);
}

std::string format_amount(double amount, Unit unit) {
  constexpr std::array kTimes{" ns", " us", " ms", " s"};
  constexpr std::array kCounts{"", " k", " M", " G"};
  constexpr std::array kSizes{" B", " KiB", " MiB", " GiB"};
  std::size_t scale = 0;
  for (; std::abs(amount) >= 999.5 && scale + 1 < kTimes.size(); ++scale)
    amount /= unit == Unit::kBytes ? 1024 : 1000;
  if (amount == 0) return "0";
  const double size = std::abs(amount);
  const int decimals = size >= 99.95 || (scale == 0 && amount == std::round(amount)) ? 0
                       : size >= 9.995                                               ? 1
                                                                                     : 2;
  return fmt::format("{:.{}f}{}", amount, decimals,
                     (unit == Unit::kNanoseconds ? kTimes
                      : unit == Unit::kBytes     ? kSizes
                                                 : kCounts)[scale]);
}

std::string format_local_time(WallTime time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm local{};
  ::localtime_r(&seconds, &local);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &local)};
}

std::string format_cpu_list(std::span<const Cpu> sorted_cpus) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < sorted_cpus.size(); first = ++last) {
    while (last + 1 < sorted_cpus.size() &&
           raw(sorted_cpus[last + 1]) == raw(sorted_cpus[last]) + 1) {
      ++last;
    }
    runs.push_back(std::to_string(raw(sorted_cpus[first])));
    if (last > first) runs.back() += fmt::format("-{}", raw(sorted_cpus[last]));
  }
  return join(runs, ",");
}

}  // namespace opsample
