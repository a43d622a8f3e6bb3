// The probe: the one process that calls NVIDIA's libraries, so that gpuenv can kill it and carry on.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <iterator>

#include "base/message.hpp"
#include "probe/probe.hpp"

int main() {
    using namespace gpuenv;
    try {
        // The libraries print on standard output too, so the events get a descriptor of their own.
        probe::Reporter reporter(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
        dup2(STDERR_FILENO, STDOUT_FILENO);
        (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);  // Nothing flushes it at the end.
        const rlimit no_core{0, 0};                      // Writing one would be slow, and would look like a hang.
        setrlimit(RLIMIT_CORE, &no_core);
        probe::run_request(health::decode_request(std::string(std::istreambuf_iterator<char>(std::cin), {})), reporter);
        reporter.finish();
    } catch (const std::exception& error) {
        tell(error.what());
        return 1;
    }
    _exit(0);  // Without the libraries' exit handlers, which are slow and can hang.
}
