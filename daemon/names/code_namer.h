#pragma once

#include <deque>
#include <map>
#include <optional>

#include "daemon/images/image.h"
#include "daemon/images/openers.h"
#include "libsample/base/owner_thread.h"

namespace opsample {

// Saves the name, the lines and the machine code of each sampled code object. Openers fetch them,
// since those of compiled code are in a file.
class CodeNamer {
 public:
  explicit CodeNamer(Openers& openers) : openers_(openers) {}

  // Ignores an image that is not a code object.
  void add(ImageId id, const Image& image);
  void go_on();
  // Whether each one has been fetched, or is late.
  bool is_up_to_date() const;
  void collect(Batch& batch) { batch.append(std::exchange(rows_, {})); }
  void forget();

 private:
  using Wanted = std::pair<ImageId, decltype(Image::describe)>;
  struct Fetched {
    Batch rows{};
    std::size_t objects = 0;  // from the front of the queue
  };
  struct Queue {
    std::deque<Wanted> wanted;
    std::optional<Answer<Fetched>> fetching;
  };

  static Fetched fetch(const std::vector<Wanted>& wanted, int attempt);

  OwnerThread owner_;
  Openers& openers_;
  std::map<std::uint64_t, Queue> queues_;  // by device, so that a hung one holds up no other
  Batch rows_;
};

}  // namespace opsample
