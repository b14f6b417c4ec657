#pragma once

#include <pthread.h>

#include <span>
#include <string_view>

#include "agent/buffer.h"
#include "agent/dump_file.h"
#include "agent/records.h"

namespace opsample::agent {

inline CodeAddress address_of(const void* code) {
  return CodeAddress{reinterpret_cast<std::uintptr_t>(code)};
}

// Writes what becomes of generated code, in order of time. Threads share it.
//
// When the file is full, new code goes without names. Room is kept to say that each method in the
// file has been freed, so that what takes its address never gets its name.
class JitdumpWriter {
 public:
  // False if there is no file to write to.
  JitdumpWriter();

  explicit operator bool() const { return static_cast<bool>(file_); }

  // For code that is never freed.
  void add_stub(std::string_view name, std::span<const char> code);
  // `lines` has the method's LinesRecord, and is used up.
  void add_method(std::string_view name, std::span<const char> code, Bytes& lines);
  void remove_method(CodeAddress address);

 private:
  bool write_load(std::string_view name, std::span<const char> code, Bytes& records);

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  DumpFile file_;
  Buffer<CodeAddress> live_methods_;
  std::uint64_t load_count_ = 0;
};

}  // namespace opsample::agent
