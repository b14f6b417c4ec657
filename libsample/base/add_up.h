#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace opsample {

// Sorts the items by their keys, and makes one of those whose keys are equal.
template <class Item, class Key, class Amount>
void add_up_equal(std::vector<Item>& items, Key key, Amount Item::*amount) {
  std::ranges::sort(items, {}, key);
  std::size_t kept = 0;
  for (const Item& item : items) {
    if (kept > 0 && std::invoke(key, items[kept - 1]) == std::invoke(key, item)) {
      items[kept - 1].*amount += item.*amount;
    } else {
      items[kept++] = item;
    }
  }
  items.resize(kept);
}

}  // namespace opsample
