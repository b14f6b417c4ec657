#pragma once

#include <vector>

#include "libsample/render/document.h"
#include "libsample/render/labels.h"
#include "opreport/options.h"

namespace opsample {

// The rows of a report, sorted and cut at the threshold, for any format to print.
struct FlatReport {
  const Profile& profile;
  const Layout& layout;
  SourceFiles& sources;
  Costs total;  // of the selection, which shares are of
  Costs shown;
  std::vector<Row> rows;  // an application's images, and a function's addresses, are its children
  Rest rest{};
};

// Keeps as many items as --rows allows. `costs_of` gives what one adds to the report's total.
template <class Item, class CostsOf>
Rest cut_to_rows(std::vector<Item>& items, const Layout& layout, CostsOf costs_of) {
  Rest rest;
  for (; items.size() > layout.presentation.rows.value_or(items.size()); items.pop_back()) {
    ++rest.rows;
    add_costs(rest.costs, costs_of(items.back()));
  }
  return rest;
}

// The line that sums up the rest; empty if there is none.
std::string rest_line(const Profile& profile, const Rest& rest, const Layout& layout);

FlatReport make_flat_report(const Profile& profile, const Layout& layout, double threshold,
                            SourceFiles& sources);

// The text of a row's source line, trimmed; empty if it can't be had.
std::string_view source_text(const FlatReport& report, const RowKey& key);

// What a row of JSON or CSV says of its image, function, address and line.
void add_code_fields(Fields& fields, const RowKey& key, const FlatReport& report);

std::string images_text(const FlatReport& report);
std::string columns_text(const FlatReport& report);
std::string data_text(const FlatReport& report);  // JSON or CSV

}  // namespace opsample
