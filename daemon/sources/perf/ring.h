#pragma once

#include <linux/perf_event.h>

#include <atomic>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace opsample {

// Reads a perf ring: a page of control fields, then a data area whose size is a power of two.
class Ring {
 public:
  explicit Ring(std::span<char> memory)
      : control_(reinterpret_cast<perf_event_mmap_page*>(memory.data())),
        data_(memory.subspan(control_->data_offset, control_->data_size)) {}

  std::size_t capacity() const { return data_.size(); }
  std::size_t used() const { return head() - control_->data_tail; }

  // Passes on each record, with its header. The bytes stay where they are until release().
  template <class Consume>
  void read(Consume&& consume) {
    const std::uint64_t end = head();
    for (std::uint64_t tail = std::exchange(read_up_to_, end); tail < end;) {
      // Records are multiples of eight bytes, so a header never wraps.
      const std::size_t at = tail & (data_.size() - 1);
      perf_event_header header{};
      std::memcpy(&header, &data_[at], sizeof header);
      if (header.size < sizeof header || header.size > end - tail) break;
      consume(record_at(at, header.size));
      tail += header.size;
    }
  }

  // Gives what was read back to the kernel. Returns the least room that it had until now.
  std::size_t release() {
    const std::size_t room = data_.size() - used();
    std::atomic_ref(control_->data_tail).store(read_up_to_, std::memory_order_release);
    return room;
  }

 private:
  std::uint64_t head() const {
    return std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
  }

  // The ring can't be mapped twice, so a record that wraps is copied out.
  std::string_view record_at(std::size_t at, std::size_t size) {
    const std::size_t before_end = data_.size() - at;
    if (size <= before_end) return {&data_[at], size};
    return wrapped_.assign(&data_[at], before_end).append(data_.data(), size - before_end);
  }

  perf_event_mmap_page* control_;
  std::span<char> data_;
  std::uint64_t read_up_to_ = 0;
  std::string wrapped_;
};

}  // namespace opsample
