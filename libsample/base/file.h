#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opsample {

// Owns a file descriptor; false when it has none.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  Fd(const Fd&) = delete;
  ~Fd();

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

  Fd duplicate() const;
  // All zeros, which is no kind of file, if its file system has failed, as NFS and FUSE may.
  struct stat status() const;
  // A path that reaches this very file, whatever has become of its name.
  std::string proc_path() const;

 private:
  int fd_ = -1;
};

// The open functions return an empty Fd, with errno set, on failure.
Fd open_at(int directory, const std::string& path, int flags, mode_t mode = 0);
Fd open_directory(const std::string& path, int directory = AT_FDCWD);

// Opens a regular file for reading. Anything else fails with EMEDIUMTYPE without being opened:
// opening a FIFO blocks, and opening a device can act on it.
Fd open_regular(const std::string& path, int directory = AT_FDCWD);
// The same for a descriptor that was opened with O_PATH.
Fd reopen_regular(const Fd& handle);
// Why the last of the calls above failed.
std::string open_failure();

// Fills `buffer`, or as much of it as the file has. Returns the bytes read: none without a file.
// Throws if reading fails, since that must not pass for the end of the file.
std::size_t read_at(const Fd& file, std::uint64_t offset, std::span<char> buffer);
// Reads to the end; nothing if there are more than `limit` bytes or the read fails.
std::optional<std::string> read_all(const Fd& file, std::size_t limit);
// A small file that the kernel provides; empty if it can't be read.
std::string read_kernel_file(const std::string& path);
// Calls `visit` for each line, without its end, in bounded memory. Longer lines are cut. Returns
// what follows the last line end. It reads no further than the size that the file has now.
std::string for_each_line(const Fd& file, std::size_t longest_line,
                          const std::function<void(std::string_view)>& visit);
// The same from one offset up to another. `visit` also gets the offset of the next line.
std::string for_each_line_in(const Fd& file, std::uint64_t from, std::uint64_t to,
                             std::size_t longest_line,
                             const std::function<void(std::string_view, std::uint64_t)>& visit);

void write_all(int fd, std::string_view bytes, std::string_view what);
void write_file(const std::string& path, std::string_view bytes);

// The names in a folder; none if it can't be read.
std::vector<std::string> list_directory(const std::string& path);

// Lets this process open as many descriptors as its hard limit allows.
void raise_descriptor_limit();

}  // namespace opsample
