#include "agent/method_catalog.h"

#include <algorithm>

namespace opsample::agent {
namespace {

// Owns memory that the JVM has allocated for an answer.
template <class T>
class JvmMemory {
 public:
  explicit JvmMemory(jvmtiEnv& jvmti) : jvmti_(jvmti) {}
  JvmMemory(const JvmMemory&) = delete;
  JvmMemory& operator=(const JvmMemory&) = delete;
  ~JvmMemory() { jvmti_.Deallocate(reinterpret_cast<unsigned char*>(memory_)); }

  T** out() { return &memory_; }
  const T* get() const { return memory_; }

 private:
  jvmtiEnv& jvmti_;
  T* memory_ = nullptr;
};

// "com/example/Orders" for "Lcom/example/Orders;". A hidden class, such as a lambda's, has its
// address after a dot. That is left out, so that its name is the same in the next run.
std::string_view class_path_in(const char* signature) {
  if (*signature == 'L') ++signature;
  return {signature, std::strcspn(signature, ".;")};
}

}  // namespace

std::optional<MethodCatalog::Method> MethodCatalog::find(jmethodID id) {
  for (const Method& method : methods_.items()) {
    if (method.id == id) return method;
  }
  jclass type = nullptr;  // a local reference, which goes when the event's callback returns
  JvmMemory<char> signature(jvmti_);
  JvmMemory<char> name(jvmti_);
  if (jvmti_.GetMethodDeclaringClass(id, &type) != JVMTI_ERROR_NONE ||
      jvmti_.GetClassSignature(type, signature.out(), nullptr) != JVMTI_ERROR_NONE ||
      jvmti_.GetMethodName(id, name.out(), nullptr, nullptr) != JVMTI_ERROR_NONE) {
    return std::nullopt;
  }
  const std::string_view class_path = class_path_in(signature.get());
  const Method method{id, add_name(class_path, name.get()), add_file(class_path, type),
                      add_lines(id)};
  if (!text_.is_whole()) return std::nullopt;
  methods_.push_back(method);
  return method;
}

std::uint32_t MethodCatalog::line(const Method& method, jint bytecode_index) const {
  // A class file may list its lines in any order.
  jvmtiLineNumberEntry nearest{.start_location = -1, .line_number = 0};
  for (const auto& entry : lines_.items().subspan(method.lines.start, method.lines.size)) {
    if (entry.start_location <= std::max(bytecode_index, 0) &&
        entry.start_location > nearest.start_location) {
      nearest = entry;
    }
  }
  return static_cast<std::uint32_t>(nearest.line_number);
}

MethodCatalog::Range MethodCatalog::add_name(std::string_view class_path,
                                             std::string_view method_name) {
  const std::size_t start = text_.size();
  for (const char letter : class_path) text_.push_back(letter == '/' ? '.' : letter);
  text_.push_back('.');
  text_.append(method_name);
  return {start, text_.size() - start};
}

MethodCatalog::Range MethodCatalog::add_file(std::string_view class_path, jclass type) {
  JvmMemory<char> file(jvmti_);
  if (jvmti_.GetSourceFileName(type, file.out()) != JVMTI_ERROR_NONE) return {};
  const std::size_t start = text_.size();
  const std::size_t slash = class_path.rfind('/');
  if (slash != std::string_view::npos) text_.append({class_path.data(), slash + 1});
  text_.append(std::string_view(file.get()));
  return {start, text_.size() - start};
}

MethodCatalog::Range MethodCatalog::add_lines(jmethodID id) {
  jint count = 0;
  JvmMemory<jvmtiLineNumberEntry> table(jvmti_);
  if (jvmti_.GetLineNumberTable(id, &count, table.out()) != JVMTI_ERROR_NONE) return {};
  const std::size_t start = lines_.size();
  lines_.append({table.get(), static_cast<std::size_t>(count)});
  return {start, lines_.size() - start};
}

}  // namespace opsample::agent
