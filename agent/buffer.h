#pragma once

#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace opsample::agent {

// A growing array. The standard one needs libstdc++, which a JVM may lack or have in another
// version, and it throws. This one remembers that memory ran out, so that callers check once.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { std::free(items_); }

  bool is_whole() const { return is_whole_; }
  std::size_t size() const { return size_; }
  std::span<T> items() const { return {items_, size_}; }

  void append(std::span<const T> more) {
    if (more.empty() || !make_room(size_ + more.size())) return;
    std::memcpy(items_ + size_, more.data(), more.size_bytes());
    size_ += more.size();
  }
  void push_back(const T& item) { append({&item, 1}); }
  void shrink_to(std::size_t size) { size_ = size; }

 private:
  bool make_room(std::size_t size) {
    if (!is_whole_ || size <= capacity_) return is_whole_;
    void* larger = std::realloc(items_, 2 * size * sizeof(T));
    is_whole_ = larger != nullptr;
    if (is_whole_) {
      items_ = static_cast<T*>(larger);
      capacity_ = 2 * size;
    }
    return is_whole_;
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  bool is_whole_ = true;
};

using Bytes = Buffer<char>;

template <class T>
void append_value(Bytes& bytes, const T& value) {
  bytes.append({reinterpret_cast<const char*>(&value), sizeof value});
}

inline void append_terminated(Bytes& bytes, std::string_view text) {
  bytes.append(text);
  bytes.push_back('\0');
}

}  // namespace opsample::agent
