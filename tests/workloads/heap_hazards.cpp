// What an allocation hook can get wrong. argv[1] names the case; each exits with 0 if all is well.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <new>
#include <string_view>
#include <thread>
#include <vector>

namespace {

void* volatile early = std::malloc(12345);  // line:early
std::atomic<bool> is_done;

__attribute__((noinline)) void allocate(int times) {
  for (int i = 0; i < times; i++) {
    void* volatile block = std::malloc(2000);  // line:allocate
    std::free(block);
  }
}

// One thread frees what another allocated.
bool threads() {
  std::atomic<void*> shared{};
  std::vector<std::thread> all;
  for (int i = 0; i < 8; i++) {
    all.emplace_back([&] {
      for (int n = 0; n < 5000; n++) std::free(shared.exchange(std::malloc(64)));  // line:threads
    });
  }
  for (std::thread& thread : all) thread.join();
  std::free(shared);
  return true;
}

bool forks() {
  std::thread busy([] {
    while (!is_done) allocate(1);
  });
  bool is_well = true;
  for (int i = 0; i < 50; i++) {
    if (::fork() == 0) {
      std::free(early);
      allocate(10);
      if (i % 2 == 0) ::execlp("true", "true", nullptr);
      ::_exit(0);
    }
    int status = 0;
    is_well &= ::wait(&status) > 0 && status == 0;
  }
  is_done = true;
  busy.join();
  return is_well;
}

// The handler's size has a bin of its own in glibc's per-thread cache, so the two don't meet there.
bool signals() {
  const auto handler = [](int) {
    void* volatile block = std::malloc(24);
    std::free(block);
  };
  handler(0);
  void* volatile block = std::malloc(500);
  std::free(block);
  std::signal(SIGALRM, handler);
  const itimerval often{{0, 200}, {0, 200}};
  ::setitimer(ITIMER_REAL, &often, nullptr);
  for (int i = 0; i < 50000; i++) std::free(block = std::malloc(500));
  return std::signal(SIGALRM, SIG_IGN) != SIG_ERR;
}

// Two pages of stack, with nothing mapped on either side.
bool small_stack() {
  const long page = ::getpagesize();
  auto* memory =
      static_cast<char*>(::mmap(nullptr, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ::mprotect(memory + page, 2 * page, PROT_READ | PROT_WRITE);
  allocate(1);
  static ucontext_t home;
  static ucontext_t away;
  ::getcontext(&away);
  away.uc_stack = {memory + page, 0, static_cast<std::size_t>(2 * page)};
  away.uc_link = &home;
  ::makecontext(
      &away, [] { allocate(1000); }, 0);
  return ::swapcontext(&home, &away) == 0;
}

bool errno_and_flags() {
  std::feclearexcept(FE_ALL_EXCEPT);
  for (int i = 0; i < 10000; i++) {
    *static_cast<volatile int*>(&errno) = EDOM;
    allocate(1);
    if (errno != EDOM) return false;
  }
  const volatile std::size_t too_much = SIZE_MAX / 2;
  return (early = std::malloc(too_much)) == nullptr && errno == ENOMEM &&
         std::fetestexcept(FE_ALL_EXCEPT) == 0 && ::dlerror() == nullptr;
}

bool out_of_memory() {
  const volatile std::size_t too_much = SIZE_MAX / 4;
  std::set_new_handler([] {
    is_done = true;
    std::set_new_handler(nullptr);
  });
  try {
    early = new char[too_much];
  } catch (const std::bad_alloc&) {
    return is_done && (early = new (std::nothrow) char[too_much]) == nullptr;
  }
  return false;
}

// As a server does. Whatever it opens next must hold only what it writes itself.
bool closed_descriptors() {
  for (int fd = 3; fd < 1024; fd++) ::close(fd);
  const int file = ::memfd_create("own", 0);
  allocate(20000);
  return file == 3 && ::lseek(file, 0, SEEK_END) == 0 && ::dup(file) == 4;
}

bool small_file_limit() {
  const rlimit limit{1000, 1000};
  ::setrlimit(RLIMIT_FSIZE, &limit);
  if (::fork() == 0) allocate(5000), ::_exit(0);
  int status = 0;
  return ::wait(&status) > 0 && status == 0;
}

// malloc is no cancellation point.
bool cancelled() {
  std::thread([] {
    ::pthread_cancel(::pthread_self());
    allocate(20000);
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    is_done = true;
  }).join();
  return is_done;
}

bool libraries() {
  for (int i = 0; i < 100; i++) {
    void* library = ::dlopen("libz.so.1", RTLD_NOW);
    if (library == nullptr || ::dlclose(library) != 0) return false;
  }
  return true;
}

}  // namespace

int main(int, char** argv) {
  const std::pair<std::string_view, bool (*)()> cases[] = {
      {"threads", threads},
      {"forks", forks},
      {"signals", signals},
      {"small_stack", small_stack},
      {"errno_and_flags", errno_and_flags},
      {"out_of_memory", out_of_memory},
      {"closed_descriptors", closed_descriptors},
      {"small_file_limit", small_file_limit},
      {"cancelled", cancelled},
      {"libraries", libraries}};
  for (const auto& [name, run] : cases) {
    if (name == argv[1]) return run() ? 0 : 1;
  }
  return 2;
}
