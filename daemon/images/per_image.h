#pragma once

#include <memory>

#include <absl/container/node_hash_map.h>

#include "daemon/images/image.h"

namespace opsample {

// What one stage keeps about each image. An entry never keeps its image alive, and stays where it
// is until its image has gone.
template <class State>
class PerImage {
 public:
  // Made by default on first use. The image must not be null.
  State& operator[](const ImagePtr& image) {
    // Samples and callers come in long runs of one image.
    if (image.get() != last_image_) {
      last_image_ = image.get();
      last_entry_ = &entries_[last_image_];
    }
    Entry& entry = *last_entry_;
    // A new image may have the address of one that has gone.
    if (entry.image.expired()) entry = {image, State{}};
    return entry.state;
  }

  // Drops the entries whose images have gone, and those whose states the test accepts.
  template <class Test>
  void erase_if(Test should_go) {
    last_image_ = nullptr;
    absl::erase_if(entries_, [&](auto& entry) {
      return entry.second.image.expired() || should_go(entry.second.state);
    });
  }

  void forget_gone() {
    erase_if([](const State&) { return false; });
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (auto& [image, entry] : entries_) visit(entry.state);
  }

 private:
  struct Entry {
    std::weak_ptr<const Image> image;
    State state;
  };

  absl::node_hash_map<const Image*, Entry> entries_;
  const Image* last_image_ = nullptr;
  Entry* last_entry_ = nullptr;
};

}  // namespace opsample
