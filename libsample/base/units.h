#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/types.h"

namespace opsample {

// The parsers throw a UsageError that names `what`, the option that the text was given to.
std::uint64_t parse_count(std::string_view text, std::string_view what, std::uint64_t least,
                          std::uint64_t most);
std::uint64_t parse_size(std::string_view text, std::string_view what);    // 4096, 64K, 1MiB
Nanoseconds parse_duration(std::string_view text, std::string_view what);  // 1.5, 200ms, 2m
double parse_percent(std::string_view text, std::string_view what, double most = 100);  // 1, 0.5%
std::vector<Cpu> parse_cpu_list(std::string_view text, std::string_view what);          // 0,2-3

// As parse_duration, but it takes 0 too, and gives nothing for what is no duration.
std::optional<Nanoseconds> read_duration(std::string_view text);
// Whether a duration may have been meant as a far longer one: a bare number is seconds and not
// days, and "6M" is minutes and not months.
bool has_doubtful_unit(std::string_view duration);

std::string format_size(std::uint64_t bytes);
std::string format_duration(Nanoseconds span);
// As --since takes it: "12.5s".
std::string format_offset(Nanoseconds offset);
// A weight in three digits: "1.25 s" for a time, "1.25 MiB" for bytes, and otherwise "1.25 G".
std::string format_amount(double amount, Unit unit);
std::string format_local_time(WallTime time);
std::string format_cpu_list(std::span<const Cpu> sorted_cpus);

inline double percent_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace opsample
