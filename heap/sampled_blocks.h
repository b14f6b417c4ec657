#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace opsample::heap {

// The blocks whose frees must be reported, as a bit for every 8 bytes of the address space. It is
// exact and has no lock, and neighbouring blocks share a cache line. Only the pages that have had a
// bit set take memory: at worst a 64th of the heap.
class SampledBlocks {
 public:
  [[gnu::always_inline]] bool has(const void* block) const {
    const Place place(block);
    const Branch* branch = root_[place.branch].load(std::memory_order_acquire);
    if (branch == nullptr) return false;
    const Leaf* leaf = (*branch)[place.leaf].load(std::memory_order_acquire);
    return leaf != nullptr &&
           ((*leaf)[place.word].load(std::memory_order_relaxed) >> place.bit & 1) != 0;
  }

  // False if there is no memory for it.
  bool add(const void* block) {
    const Place place(block);
    Branch* branch = grow(root_[place.branch]);
    Leaf* leaf = branch != nullptr ? grow((*branch)[place.leaf]) : nullptr;
    if (leaf != nullptr) (*leaf)[place.word] |= std::uint64_t{1} << place.bit;
    return leaf != nullptr;
  }

  // It must have been added.
  void remove(const void* block) {
    const Place place(block);
    (*(*root_[place.branch])[place.leaf])[place.word] &= ~(std::uint64_t{1} << place.bit);
  }

 private:
  static constexpr std::size_t kFanOut = 1 << 11;
  static constexpr std::size_t kWords = 1 << 17;
  using Leaf = std::array<std::atomic<std::uint64_t>, kWords>;  // for 64 MiB of addresses
  using Branch = std::array<std::atomic<Leaf*>, kFanOut>;

  // The bits above the 48th are tags, or unused.
  struct Place {
    explicit Place(const void* block) : address(reinterpret_cast<std::uintptr_t>(block)) {}
    std::uint64_t address;
    std::size_t branch = (address >> 37) % kFanOut;
    std::size_t leaf = (address >> 26) % kFanOut;
    std::size_t word = (address >> 9) % kWords;
    std::size_t bit = (address >> 3) % 64;
  };

  template <class Node>
  static Node* grow(std::atomic<Node*>& slot) {
    Node* known = slot;
    if (known != nullptr) return known;
    void* made = ::mmap(nullptr, sizeof(Node), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (made == MAP_FAILED) return nullptr;
    if (slot.compare_exchange_strong(known, static_cast<Node*>(made))) return slot;
    ::munmap(made, sizeof(Node));
    return known;
  }

  std::array<std::atomic<Branch*>, kFanOut> root_{};
};

}  // namespace opsample::heap
