#pragma once

#include <deque>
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
  using Id = decltype(Row::id);
  struct Item {
    Row row;
    std::optional<Made> made{};
  };

  Lookup(const SessionReader& session, const std::string& path)
      : session_(session), path_(path), find_(session.finder<Row>()) {}

  void fetch_all() {
    session_.for_each<Row>([this](const Row& row) { add(row); });
  }
  bool is_empty() const { return items_.empty(); }

  Item& operator[](Id id) {
    const std::size_t position = position_of(id);
    if (position < items_.size() && items_[position].row.id == id) return items_[position];
    if (const auto known = displaced_.find(id); known != displaced_.end()) return *known->second;
    const std::optional<Row> row = find_(id);
    if (!row) reject_damaged(path_);
    return add(*row);
  }

 private:
  // Ids count up from 1 until ageing leaves gaps, so most rows need no index.
  static std::size_t position_of(Id id) { return static_cast<std::size_t>(raw(id)) - 1; }

  Item& add(const Row& row) {
    const bool is_in_place = position_of(row.id) == items_.size();
    Item& item = items_.emplace_back(Item{row});
    if (!is_in_place) displaced_.try_emplace(row.id, &item);
    return item;
  }

  const SessionReader& session_;
  const std::string& path_;
  std::function<std::optional<Row>(Id)> find_;
  std::deque<Item> items_;
  absl::flat_hash_map<Id, Item*> displaced_;
};

}  // namespace opsample
