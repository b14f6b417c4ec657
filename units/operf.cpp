#include "opctl/operf/main.cpp"
#include "opctl/operf/remote_recording.cpp"
#include "opctl/operf/ssh_link.cpp"
