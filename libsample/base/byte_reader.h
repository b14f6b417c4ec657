#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "libsample/base/error.h"

namespace opsample {

// Reads values, and throws rather than read past the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, std::endian order = std::endian::native)
      : rest_(bytes), order_(order) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(std::uint64_t size) {
    if (size > rest_.size()) throw Error("a field reaches past the end of its record");
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  // `count` elements of `size` bytes each, where the product may be out of range.
  std::string_view array(std::uint64_t count, std::size_t size) {
    return bytes(count > rest_.size() ? count : count * size);
  }

  void skip(std::uint64_t size) { bytes(size); }

  // A reader of the next `size` bytes alone.
  ByteReader part(std::uint64_t size) { return ByteReader(bytes(size), order_); }

  // An unsigned number of up to eight bytes, in the reader's byte order.
  std::uint64_t number(std::size_t size) {
    if (size > sizeof(std::uint64_t)) throw Error("a number has more than 64 bits");
    std::uint64_t value = 0;
    const std::string_view digits = bytes(size);
    for (std::size_t i = 0; i < size; ++i) {
      const char digit = digits[order_ == std::endian::big ? i : size - 1 - i];
      value = value << 8 | static_cast<unsigned char>(digit);
    }
    return value;
  }

  // In this machine's byte order, as are u32 and u64.
  template <class T>
  T read() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, bytes(sizeof(T)).data(), sizeof(T));
    return value;
  }

  std::uint32_t u32() { return read<std::uint32_t>(); }
  std::uint64_t u64() { return read<std::uint64_t>(); }

  // Text that ends at a NUL, or at the end of the bytes.
  std::string_view c_string() {
    const std::string_view text = rest_.substr(0, rest_.find('\0'));
    rest_.remove_prefix(text.size() + (text.size() < rest_.size() ? 1 : 0));
    return text;
  }

  std::uint64_t uleb128() { return leb128(false); }
  std::int64_t sleb128() { return static_cast<std::int64_t>(leb128(true)); }

 private:
  std::uint64_t leb128(bool is_signed) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = read<std::uint8_t>();
      value |= (byte & 0x7f) << shift;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift < 57) value |= ~std::uint64_t{0} << (shift + 7);
      return value;
    }
    throw Error("a number has more than 64 bits");
  }

  std::string_view rest_;
  std::endian order_;
};

}  // namespace opsample
