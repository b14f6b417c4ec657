#pragma once

// ClickHouse's RowBinary format. Users' text travels in it, and so is never part of a query.

#include <bit>
#include <concepts>
#include <string>
#include <tuple>
#include <vector>

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "libsample/base/byte_reader.h"
#include "libsample/base/types.h"

namespace opsample {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they are");

template <class T>
concept WireNumber = std::integral<T> || std::is_enum_v<T>;

inline void put_field(std::string& bytes, WireNumber auto number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline void put_field(std::string& bytes, std::string_view text) {
  protozero::add_varint_to_buffer(&bytes, text.size());
  bytes += text;
}

template <WireNumber T>
void put_field(std::string& bytes, const std::vector<T>& numbers) {
  protozero::add_varint_to_buffer(&bytes, numbers.size());
  bytes.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T));
}

template <class... Fields>
void put_row(std::string& bytes, const Fields&... fields) {
  (put_field(bytes, fields), ...);
}

template <class... Fields>
std::string row_of(const Fields&... fields) {
  std::string bytes;
  put_row(bytes, fields...);
  return bytes;
}

template <WireNumber T>
void take_field(ByteReader& bytes, T& number) {
  number = bytes.read<T>();
}

inline void take_field(ByteReader& bytes, std::string& text) {
  text = bytes.bytes(bytes.uleb128());
}

inline void take_field(ByteReader& bytes, bool& flag) { flag = bytes.read<std::uint8_t>() != 0; }

inline void take_field(ByteReader& bytes, WallTime& time) {
  time = WallTime(Nanoseconds(bytes.read<std::int64_t>()));
}

// An enumeration that the table holds as text.
template <class Enum>
struct AsWord {
  Enum& value;
};
template <class Enum>
AsWord(Enum&) -> AsWord<Enum>;

template <class Enum>
void take_field(ByteReader& bytes, AsWord<Enum> word) {
  from_text(bytes.bytes(bytes.uleb128()), word.value);
}

template <WireNumber T>
void take_field(ByteReader& bytes, std::vector<T>& numbers) {
  ByteReader all(bytes.array(bytes.uleb128(), sizeof(T)));
  for (numbers.clear(); !all.empty();) numbers.push_back(all.read<T>());
}

template <class... Fields>
void take_row([[maybe_unused]] ByteReader& bytes, Fields&&... fields) {
  (take_field(bytes, fields), ...);
}

// Calls `visit` with the fields of each row, which must have exactly these types.
template <class... Fields, class Visit>
void for_each_answer(std::string_view answer, Visit&& visit) {
  std::tuple<Fields...> row;
  for (ByteReader bytes(answer); !bytes.empty();) {
    std::apply([&](auto&... fields) { take_row(bytes, fields...); }, row);
    std::apply(visit, row);
  }
}

}  // namespace opsample
