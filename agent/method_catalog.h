#pragma once

#include <jvmti.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "agent/buffer.h"

namespace opsample::agent {

// The names, files and lines of the methods in one piece of compiled code. The same few occur at
// hundreds of its addresses, and the JVM is asked about each once.
class MethodCatalog {
 public:
  struct Range {
    std::size_t start = 0;
    std::size_t size = 0;
  };
  struct Method {
    jmethodID id;
    Range name{};
    Range file{};
    Range lines{};
  };

  explicit MethodCatalog(jvmtiEnv& jvmti) : jvmti_(jvmti) {}

  // Nothing if the JVM can't name it, as when its class has been unloaded.
  std::optional<Method> find(jmethodID id);

  // "com.example.Orders.total". These two hold until the next find().
  std::string_view name(const Method& method) const { return text(method.name); }
  // "com/example/Orders.java"; empty if unknown.
  std::string_view file(const Method& method) const { return text(method.file); }
  // 0 if unknown. A negative index stands for the method's entry.
  std::uint32_t line(const Method& method, jint bytecode_index) const;

 private:
  std::string_view text(Range range) const {
    return {text_.items().data() + range.start, range.size};
  }
  Range add_name(std::string_view class_path, std::string_view method_name);
  Range add_file(std::string_view class_path, jclass type);
  Range add_lines(jmethodID id);

  jvmtiEnv& jvmti_;
  Buffer<Method> methods_;
  Bytes text_;
  Buffer<jvmtiLineNumberEntry> lines_;
};

}  // namespace opsample::agent
