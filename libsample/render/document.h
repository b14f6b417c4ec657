#pragma once

// Reports for programs to read: the same rows as JSON or as CSV.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "libsample/profile/destinations.h"
#include "libsample/render/derived.h"

namespace opsample {

class Fields;
// CSV leaves out the lists.
using Value = std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, std::string,
                           std::vector<Fields>>;

// A row's fields, in order.
class Fields {
 public:
  template <class T>
  void add(std::string_view key, T value) {
    fields_.emplace_back(key, std::move(value));
  }
  template <class T>
  void add(std::string_view key, std::optional<T> value) {
    value ? add(key, std::move(*value)) : add(key, nullptr);
  }
  // In hex, as text: a JSON number can't hold 64 bits for every reader.
  void add_address(std::string_view key, std::optional<ElfAddress> address);
  // Null, and `reason` in the row's "reason", if the text is empty.
  void add_text(std::string_view key, std::string_view text, std::string_view reason = "");

  void add_image(const CodeImage& image);
  void add_function(const Function& function);
  void add_line(SourceLine line, const CodeImage& image);

  // The inline chain, the innermost function first.
  void add_frames(const Site& site);
  void add_cost(Cost cost, std::string_view samples_key = "samples",
                std::string_view weight_key = "weight");

  // In words, and as a list.
  void add_destinations(const Destinations::Parts& parts);

  const std::vector<std::pair<std::string_view, Value>>& all() const { return fields_; }
  const std::string& reason() const { return reason_; }

 private:
  std::vector<std::pair<std::string_view, Value>> fields_;
  std::string reason_;
};

struct Document {
  const Profile& profile;
  Costs shown;  // the sum of the rows
  std::vector<Fields> rows{};

  std::map<std::size_t, Fields> about_events{};  // more than the profile says, by their index
  Fields more{};                                 // for the top of the JSON
  std::vector<DerivedColumn> derived = derived_columns(profile);

  // Adds to the last row. Each event's row of one place has the same ratios.
  void add_ratios(const Costs& costs);
  // Starts a row of this event.
  Fields& add_row(std::size_t event);
};

inline constexpr int kJsonFormatVersion = 1;

std::string to_json(const Fields& fields);
std::string to_json(const Document& document);
std::string csv_cell_of(const Value& value);
std::string to_csv(const Document& document);

}  // namespace opsample
