#pragma once

#include <functional>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/error.h"
#include "libsample/store/session_reader.h"

namespace opsample {

[[noreturn]] inline void reject_damaged(const std::string& path) {
  throw Error("{} is damaged: it refers to a row that it lacks; record again", path);
}

// A table's rows, each with what has been made of it. A short time in a long session needs few of
// them, so they can be fetched one by one.
template <class Row, class Made>
class Lookup {
 public:
  struct Item {
    Row row;
    std::optional<Made> made{};
  };

  Lookup(const SessionReader& session, const std::string& path)
      : session_(session), path_(path), find_(session.finder<Row>()) {}

  void fetch_all() {
    for (Row& row : session_.rows<Row>()) {
      const auto id = row.id;
      items_.try_emplace(id, Item{std::move(row)});
    }
  }
  bool is_empty() const { return items_.empty(); }

  // Valid until the next call.
  Item& operator[](decltype(Row::id) id) {
    if (const auto known = items_.find(id); known != items_.end()) return known->second;
    std::optional<Row> row = find_(id);
    if (!row) reject_damaged(path_);
    return items_.try_emplace(id, Item{std::move(*row)}).first->second;
  }

 private:
  const SessionReader& session_;
  const std::string& path_;
  std::function<std::optional<Row>(decltype(Row::id))> find_;
  absl::flat_hash_map<decltype(Row::id), Item> items_;
};

}  // namespace opsample
