#pragma once

#include <vector>

#include "libsample/render/document.h"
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
};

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
