// The JVMTI agent, which tells the profiler of the code that a JVM generates. It runs inside other
// people's programs, so it prints nothing, and whatever fails costs only names.

#include <jvmti.h>

#include <memory>

#include "agent/jitdump_writer.h"
#include "agent/lines_record.h"
#include "agent/method_catalog.h"

namespace opsample::agent {
namespace {

// The daemon knows Java's code by this prefix.
constexpr std::string_view kJavaPrefix = "Java:";
constexpr std::string_view kInterpreterName = "Java:[interpreted Java]";

JitdumpWriter& writer_of(jvmtiEnv* jvmti) {
  void* writer = nullptr;
  jvmti->GetEnvironmentLocalStorage(&writer);
  return *static_cast<JitdumpWriter*>(writer);
}

std::span<const char> code_at(const void* address, jint size) {
  return {static_cast<const char*>(address), static_cast<std::size_t>(size)};
}

void JNICALL on_method_load(jvmtiEnv* jvmti, jmethodID id, jint size, const void* address, jint,
                            const jvmtiAddrLocationMap*, const void* compile_info) {
  MethodCatalog catalog(*jvmti);
  const auto method = catalog.find(id);
  if (!method || size <= 0) return;
  Bytes name;
  name.append(kJavaPrefix);
  name.append(catalog.name(*method));
  if (!name.is_whole()) return;
  Bytes lines;
  make_lines_record(lines, catalog, *method, code_at(address, size), compile_info);
  writer_of(jvmti).add_method({name.items().data(), name.size()}, code_at(address, size), lines);
}

void JNICALL on_method_unload(jvmtiEnv* jvmti, jmethodID, const void* address) {
  writer_of(jvmti).remove_method(address_of(address));
}

void JNICALL on_stub(jvmtiEnv* jvmti, const char* name, const void* address, jint size) {
  if (name == nullptr || size <= 0) return;
  const std::string_view given = name;
  writer_of(jvmti).add_stub(given == "Interpreter" ? kInterpreterName : given,
                            code_at(address, size));
}

// A JVM tells of stubs from its very start, but of methods only from now on.
void JNICALL on_vm_init(jvmtiEnv* jvmti, JNIEnv*, jthread) {
  jvmti->GenerateEvents(JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

bool add_capabilities(jvmtiEnv& jvmti) {
  jvmtiCapabilities sources{};
  sources.can_get_source_file_name = 1;
  sources.can_get_line_numbers = 1;
  jvmti.AddCapabilities(&sources);  // names alone are still worth having
  jvmtiCapabilities code{};
  code.can_generate_compiled_method_load_events = 1;
  return jvmti.AddCapabilities(&code) == JVMTI_ERROR_NONE;
}

// It is never destroyed, since the JVM's threads send events until the process is gone.
JitdumpWriter* make_writer() {
  auto* writer = static_cast<JitdumpWriter*>(std::malloc(sizeof(JitdumpWriter)));
  if (writer == nullptr || *std::construct_at(writer)) return writer;
  std::destroy_at(writer);
  std::free(writer);
  return nullptr;
}

// Null if it can't be done.
jvmtiEnv* subscribe(JavaVM& vm) {
  jvmtiEnv* jvmti = nullptr;
  if (vm.GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_0) != JNI_OK) return nullptr;
  const JitdumpWriter* writer = add_capabilities(*jvmti) ? make_writer() : nullptr;
  if (writer == nullptr || jvmti->SetEnvironmentLocalStorage(writer) != JVMTI_ERROR_NONE) {
    jvmti->DisposeEnvironment();
    return nullptr;
  }
  jvmtiEventCallbacks callbacks{};
  callbacks.VMInit = on_vm_init;
  callbacks.CompiledMethodLoad = on_method_load;
  callbacks.CompiledMethodUnload = on_method_unload;
  callbacks.DynamicCodeGenerated = on_stub;
  jvmti->SetEventCallbacks(&callbacks, sizeof callbacks);
  // Unloads come first, so that none is missed for a method whose load was seen.
  for (const jvmtiEvent event :
       {JVMTI_EVENT_COMPILED_METHOD_UNLOAD, JVMTI_EVENT_COMPILED_METHOD_LOAD,
        JVMTI_EVENT_DYNAMIC_CODE_GENERATED, JVMTI_EVENT_VM_INIT}) {
    jvmti->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr);
  }
  return jvmti;
}

}  // namespace
}  // namespace opsample::agent

// For -agentpath. Any other result would keep the JVM from starting.
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char*, void*) {
  if (!opsample::agent::process_has_jitdump()) opsample::agent::subscribe(*vm);
  return JNI_OK;
}

// For `jcmd PID JVMTI.agent_load`, which prints the result.
JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM* vm, char*, void*) {
  if (opsample::agent::process_has_jitdump()) return JNI_OK;
  jvmtiEnv* jvmti = opsample::agent::subscribe(*vm);
  if (jvmti == nullptr) return JNI_ERR;
  jvmti->GenerateEvents(JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
  jvmti->GenerateEvents(JVMTI_EVENT_COMPILED_METHOD_LOAD);
  return JNI_OK;
}
