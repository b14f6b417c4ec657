#pragma once

// The jitdump format, as in Linux's tools/perf/Documentation/jitdump-specification.txt, with one
// record of opsample's own. Everything is in the machine's byte order.

#include <cstdint>

namespace opsample::agent {

enum class CodeAddress : std::uint64_t {};

struct FileHeader {
  std::uint32_t magic = 0x4A695444;
  std::uint32_t version = 1;
  std::uint32_t size = sizeof(FileHeader);
  std::uint32_t elf_machine = 0;
  std::uint32_t padding = 0;
  std::uint32_t pid = 0;
  std::uint64_t timestamp = 0;
  std::uint64_t flags = 0;
};

enum class RecordId : std::uint32_t {
  kLoad = 0,
  kMove = 1,
  kLines = 256,  // the standard record for lines has no room for inlined methods
};

struct RecordPrefix {
  RecordId id;
  std::uint32_t size;       // with this prefix
  std::uint64_t timestamp;  // CLOCK_MONOTONIC, in nanoseconds
};

// The name, a NUL and the code's bytes follow.
struct LoadRecord {
  RecordPrefix prefix;
  std::uint32_t pid;
  std::uint32_t tid;
  CodeAddress mapped_at;
  CodeAddress address;
  std::uint64_t size;
  std::uint64_t index;
};

// A move to address 0 says that the code has been freed.
struct MoveRecord {
  RecordPrefix prefix;
  std::uint32_t pid;
  std::uint32_t tid;
  CodeAddress mapped_at;
  CodeAddress old_address;
  CodeAddress new_address;
  std::uint64_t size;
  std::uint64_t index;
};

// It comes just before its method's load. The method's file, a NUL and the entries follow.
struct LinesRecord {
  RecordPrefix prefix;
  CodeAddress address;
  std::uint32_t first_line;
  std::uint32_t entry_count;
};

// A name and a file follow, each with a NUL; at depth 0 they are empty. Entries are not aligned.
// They are in order of offset and then of depth, and those of one offset hold until the next.
struct LineEntry {
  std::uint32_t offset;
  std::uint32_t depth;  // 0 is the compiled method, and 1 a method that is inlined in it
  std::uint32_t line;   // 0 if unknown
};

}  // namespace opsample::agent
