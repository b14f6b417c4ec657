#pragma once

// How names and numbers are written in text reports, as OProfile writes them.

#include <string>
#include <vector>

#include "libsample/profile/profile.h"
#include "libsample/profile/table.h"

namespace opsample {

// All are safe to print.
std::string image_label(const CodeImage& image, bool full_path);
std::string function_label(const Function& function);
// For where no column gives the image: a function without a name is "[image+0xADDRESS]".
std::string frame_label(const Function& function);
// The same without a C++ function's types.
std::string short_label(const Function& function);
// What graphs colour by: user, inlined, kernel, jit, cut; or for null, group.
std::string_view kind_of(const Function* function);
// "99.2% of the stacks are whole"
std::string stacks_label(const Profile& profile, std::size_t event);
// Who was running: "worker (120/123)".
std::string group_label(const RowKey& key, const Grouping& groups);
std::string command_label(std::string_view command);
// What follows the first run's target, as in ", and 2 more runs".
std::string other_runs_label(const Profile& profile);
// The time that was really read: "1s to 2s of 6.1s, from 2025-03-01 14:30:05".
std::string time_label(const Profile& profile);
std::string line_label(SourceLine line, bool full_path);
// " at sort.cpp:7" for a lambda, since only its place says which it is; otherwise empty.
std::string lambda_place(const Function& function);

// A row's samples; for waits and wall-clock time, its milliseconds. And that column's title.
std::string count_label(const Column& event, Cost cost);
std::string count_title(const Column& event);
// What one of its samples is called.
std::string_view sample_noun(const Column& event);
// With its unit, or as a whole number if it has none.
std::string weight_label(const EventRow& event, std::uint64_t weight);
// Of a heap event's estimate: "±12%". Empty if it is exact.
std::string error_label(const EventRow& event, Cost cost);

// A weight of nanoseconds: "1.25 s".
std::string duration_label(std::uint64_t weight);
// Seven characters wide.
std::string percent_label(std::uint64_t part, std::uint64_t whole);

// "62% malloc, 30% kernel"; empty if there are no parts.
std::string destinations_label(const Destinations::Parts& parts);
// The same for the end of a row of text: "  [62% malloc, 30% kernel]".
std::string destinations_note(const Destinations::Parts& parts);

// The rows that --rows has cut off.
struct Rest {
  std::size_t rows = 0;
  Costs costs{};
  bool is_self = false;  // of rows that show their inclusive costs, which don't add up
};
// "and 120 more rows: 456 samples, 11.4%"; empty if there are none.
std::string rest_label(const Profile& profile, const Rest& rest, std::size_t first_column = 0);

// "3988 samples (4.0 s); not shown: 12 filtered". Percentages are of `selected`, and `shown` is the
// part of it that the rows account for.
std::string totals_label(const Column& event, Cost selected, Cost shown);

// Where every stored sample went, and the time that was read.
std::vector<std::string> total_lines(const Profile& profile, const Costs& shown);
// The machine and the events, and then those.
std::vector<std::string> header_lines(const Profile& profile, const Costs& shown);

}  // namespace opsample
