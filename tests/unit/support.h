#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include <gtest/gtest.h>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/scratch_folder.h"

namespace opsample {

class TestFolder : public ScratchFolder {
 public:
  std::string operator/(const std::string& name) const { return path() + "/" + name; }
  std::string write(const std::string& name, std::string_view bytes) const {
    write_file(*this / name, bytes);
    return *this / name;
  }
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
