#pragma once

#include <sys/mman.h>

#include <memory>
#include <span>

namespace opsample {

// Owns memory from mmap; false, with errno set, when the call failed.
class MemoryMapping {
 public:
  MemoryMapping() = default;

  static MemoryMapping shared(int fd, std::size_t size) { return {size, MAP_SHARED, fd}; }

  // Large buffers fill faster on huge pages, and go back to the system when they are dropped.
  static MemoryMapping anonymous(std::size_t size) {
    MemoryMapping mapping(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (mapping) ::madvise(mapping.memory_.get(), size, MADV_HUGEPAGE);
    return mapping;
  }

  explicit operator bool() const { return memory_ != nullptr; }
  std::span<char> bytes() const { return {memory_.get(), memory_.get_deleter().size}; }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(char* memory) const { ::munmap(memory, size); }
  };

  MemoryMapping(std::size_t size, int flags, int fd) {
    void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (memory != MAP_FAILED) memory_ = {static_cast<char*>(memory), Unmap{size}};
  }

  std::unique_ptr<char, Unmap> memory_{nullptr, Unmap{0}};
};

}  // namespace opsample
