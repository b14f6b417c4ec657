#pragma once

#include <cstdint>
#include <span>

namespace opsample::agent {

// This process's jitdump file. It has no name on disk, so nothing is left however the JVM ends.
// The profiler learns of it from an executable mapping, and opens it through /proc.
class DumpFile {
 public:
  // False if no file could be made.
  DumpFile();
  DumpFile(const DumpFile&) = delete;
  DumpFile& operator=(const DumpFile&) = delete;
  ~DumpFile();

  explicit operator bool() const { return fd_ >= 0; }

  // Whether this many more bytes fit within the size limit and on the disk.
  bool reserve(std::uint64_t bytes);
  // After a failure it does nothing, since no reader could find the start of the next record.
  bool append(std::span<const char> bytes);

 private:
  bool create_in(const char* folder, const char* name);
  bool announce(int fd);

  int fd_ = -1;
  void* marker_ = nullptr;
  std::uint64_t limit_;
  std::uint64_t size_ = 0;
  std::uint64_t reserved_ = 0;
  bool has_failed_ = false;
};

// Whether an agent, such as another copy of this one, already writes a jitdump for this process.
bool process_has_jitdump();

}  // namespace opsample::agent
