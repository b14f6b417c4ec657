// The programs that run in the kernel. clang compiles this file, and the daemon embeds the result.

#include "daemon/bpf/kernel/requests.h"
#include "daemon/bpf/kernel/samples.h"
#include "daemon/bpf/kernel/waits.h"

// The kernel lets a program read memory and send records only if it declares a licence that is
// compatible with the GPL. This is about the code in this folder alone.
char declared_license[] SEC("license") = "GPL";
