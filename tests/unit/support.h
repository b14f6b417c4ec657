#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include <gtest/gtest.h>

#include "libsample/base/error.h"
#include "libsample/base/file.h"

namespace opsample {

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "opsample-unit-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw errno_error("cannot make {}", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  std::string write(const std::string& name, std::string_view bytes) const {
    write_file(*this / name, bytes);
    return *this / name;
  }

 private:
  std::string path_;
};

// Whether the call throws an Error whose text has these words.
template <class Call>
testing::AssertionResult fails_with(std::string_view words, Call call) {
  try {
    call();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it failed with: " << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

// The bytes of the values, one after the other.
template <class... Values>
std::string bytes_of(const Values&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

}  // namespace opsample
