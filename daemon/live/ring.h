#pragma once

#include <linux/perf_event.h>

#include <atomic>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace opsample {

// Reads a perf ring: a page of control fields, then a data area whose size is a power of two.
class Ring {
 public:
  explicit Ring(std::span<char> memory)
      : control_(reinterpret_cast<perf_event_mmap_page*>(memory.data())),
        data_(memory.subspan(control_->data_offset, control_->data_size)) {}

  std::size_t capacity() const { return data_.size(); }
  std::size_t used() const { return head() - control_->data_tail; }

  // Passes on each record, with its header. Returns the least room that the kernel had meanwhile.
  template <class Consume>
  std::size_t drain(Consume&& consume) {
    const std::uint64_t start = control_->data_tail;
    const std::uint64_t end = head();
    for (std::uint64_t tail = start; tail < end;) {
      // Records are multiples of eight bytes, so a header never wraps.
      const std::size_t at = tail & (data_.size() - 1);
      perf_event_header header{};
      std::memcpy(&header, &data_[at], sizeof header);
      if (header.size < sizeof header || header.size > end - tail) break;
      consume(record_at(at, header.size));
      tail += header.size;
    }
    const std::size_t room = data_.size() - (head() - start);
    std::atomic_ref(control_->data_tail).store(end, std::memory_order_release);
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
  std::string wrapped_;
};

}  // namespace opsample
