#include "libsample/base/file.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "libsample/base/error.h"

namespace opsample {

Fd::~Fd() {
  if (fd_ < 0) return;
  const int pending = errno;
  ::close(fd_);
  errno = pending;
}

Fd Fd::duplicate() const { return Fd(::fcntl(fd_, F_DUPFD_CLOEXEC, 0)); }

struct stat Fd::status() const {
  struct stat result {};
  if (::fstat(fd_, &result) != 0) result = {};
  return result;
}

std::string Fd::proc_path() const { return fmt::format("/proc/self/fd/{}", fd_); }

Fd open_at(int directory, const std::string& path, int flags, mode_t mode) {
  return Fd(::openat(directory, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
}

Fd open_directory(const std::string& path, int directory) {
  return open_at(directory, path, O_PATH | O_DIRECTORY);
}

Fd open_regular(const std::string& path, int directory) {
  return reopen_regular(open_at(directory, path, O_PATH));
}

Fd reopen_regular(const Fd& handle) {
  if (!handle) return {};
  if (!S_ISREG(handle.status().st_mode)) {
    errno = EMEDIUMTYPE;
    return {};
  }
  // O_NONBLOCK: a lease held by the file's owner would otherwise hold up the open.
  return open_at(AT_FDCWD, handle.proc_path(), O_RDONLY | O_NONBLOCK);
}

std::string open_failure() {
  return errno == EMEDIUMTYPE ? "Not a regular file" : errno_text(errno);
}

std::size_t read_at(const Fd& file, std::uint64_t offset, std::span<char> buffer) {
  std::size_t done = 0;
  while (file && done < buffer.size()) {
    const ssize_t got = TEMP_FAILURE_RETRY(::pread(
        file.get(), buffer.data() + done, buffer.size() - done, static_cast<off_t>(offset + done)));
    if (got < 0) throw errno_error("cannot read a file");
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  return done;
}

std::optional<std::string> read_all(const Fd& file, std::size_t limit) {
  const auto stated = static_cast<std::uint64_t>(file.status().st_size);
  if (stated > limit) return std::nullopt;
  std::string bytes(std::max<std::size_t>(stated + 1, 4096), '\0');
  std::size_t size = 0;
  while (true) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(file.get(), &bytes[size], bytes.size() - size));
    if (got < 0) return std::nullopt;
    if (got == 0) break;
    size += static_cast<std::size_t>(got);
    if (size > limit) return std::nullopt;
    if (size == bytes.size()) bytes.resize(size * 2);
  }
  bytes.resize(size);
  return bytes;
}

std::string read_kernel_file(const std::string& path) {
  constexpr std::size_t kLimit = 256 << 20;
  const Fd file = open_at(AT_FDCWD, path, O_RDONLY);
  return file ? read_all(file, kLimit).value_or("") : "";
}

std::string for_each_line(const Fd& file, std::size_t longest_line,
                          const std::function<void(std::string_view)>& visit) {
  const auto size = static_cast<std::uint64_t>(file.status().st_size);  // 0 in /proc
  return for_each_line_in(file, 0, size == 0 ? ~size : size, longest_line,
                          [&](std::string_view line, std::uint64_t /*next*/) { visit(line); });
}

std::string for_each_line_in(const Fd& file, std::uint64_t from, std::uint64_t to,
                             std::size_t longest_line,
                             const std::function<void(std::string_view, std::uint64_t)>& visit) {
  std::string buffer(1 << 16, '\0');
  std::string partial;
  for (std::uint64_t offset = from; offset < to;) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), to - offset));
    std::string_view rest(buffer.data(), read_at(file, offset, buffer));
    if (rest.empty()) break;
    offset += rest.size();
    for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      const auto piece = rest.substr(0, std::min(end, longest_line - partial.size()));
      rest.remove_prefix(end + 1);
      visit(partial.empty() ? piece : partial.append(piece), offset - rest.size());
      partial.clear();
    }
    partial.append(rest.substr(0, longest_line - partial.size()));
  }
  return partial;
}

void write_all(int fd, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    const ssize_t done = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (done < 0 && errno == EPIPE) throw ClosedPipe("nobody reads {} any more", what);
    if (done < 0) throw errno_error("cannot write {}", what);
    bytes.remove_prefix(static_cast<std::size_t>(done));
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  const Fd file = open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (!file) throw errno_error("cannot write {}", path);
  write_all(file.get(), bytes, path);
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(path, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace opsample
