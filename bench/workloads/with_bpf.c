// Usage: with_bpf OBJECT COMMAND...: runs the command with the object's programs attached.

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char** argv) {
  struct bpf_object* object = argc > 2 ? bpf_object__open(argv[1]) : NULL;
  if (object == NULL || bpf_object__load(object) != 0) return 1;
  struct bpf_program* program = NULL;
  bpf_object__for_each_program(program, object) {
    const struct bpf_link* link = bpf_program__attach(program);
    // A program stays attached for as long as its descriptor is open.
    if (link == NULL || fcntl(bpf_link__fd(link), F_SETFD, 0) != 0) return 1;
  }
  execvp(argv[2], argv + 2);
  return 127;
}
