#pragma once

#include <span>

#include "libsample/base/format.h"
#include "libsample/store/tables.h"

namespace opsample {

inline constexpr std::size_t kRowsPerStatement = 64;  // half the cost of one row at a time

template <class Row>
void insert(const Database& database, const std::vector<Row>& rows,
            std::string_view verb = "REPLACE", std::string_view on_conflict = "") {
  constexpr std::size_t kColumns = std::tuple_size_v<decltype(Table<Row>::fields(rows.front()))>;
  std::string one_row = "(?";
  for (std::size_t i = 1; i < kColumns; ++i) one_row += ",?";
  one_row += ")";

  std::span<const Row> rest = rows;
  for (const std::size_t group : {kRowsPerStatement, std::size_t{1}}) {
    if (rest.size() < group) continue;
    std::string values = one_row;
    for (std::size_t i = 1; i < group; ++i) values += "," + one_row;
    Statement statement(database,
                        fmt::format("{} INTO {} ({}) VALUES {} {}", verb, Table<Row>::kName,
                                    Table<Row>::kColumns, values, on_conflict));
    for (; rest.size() >= group; rest = rest.subspan(group)) {
      for (const Row& row : rest.first(group)) {
        std::apply([&](const auto&... fields) { statement.bind(fields...); },
                   Table<Row>::fields(row));
      }
      statement.run();
    }
  }
}

template <class Row, class... Values>
std::vector<Row> rows_where(const Database& database, std::string_view condition,
                            const Values&... values) {
  std::vector<Row> rows;
  Statement query(database, fmt::format("{} WHERE {}", select_all<Row>(), condition));
  for_each_row<Row>(query.bind(values...), [&](const Row& row) { rows.push_back(row); });
  return rows;
}

// Removes them too.
template <class Row, class... Values>
std::vector<Row> take_rows_where(const Database& database, std::string_view condition,
                                 const Values&... values) {
  std::vector<Row> rows = rows_where<Row>(database, condition, values...);
  Statement(database, fmt::format("DELETE FROM {} WHERE {}", Table<Row>::kName, condition))
      .bind(values...)
      .run();
  return rows;
}

}  // namespace opsample
