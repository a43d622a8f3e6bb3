// One libFuzzer program for every target. GPUENV_FUZZ_TARGET chooses, and its samples go into GPUENV_FUZZ_CORPUS.
#include <unistd.h>

#include <cstdint>

#include "base/files.hpp"
#include "env/environment.hpp"
#include "targets.hpp"

namespace {

gpuenv::fuzz::FuzzTarget chosen_target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
    using namespace gpuenv;
    const Environment environment = read_environment(environ);
    const std::string name = environment.at("GPUENV_FUZZ_TARGET");
    chosen_target = fuzz::targets().at(name);
    replace_file(Path(environment.at("GPUENV_FUZZ_CORPUS")) / "sample", fuzz::sample_for(name));
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    chosen_target({reinterpret_cast<const char*>(data), size});
    return 0;
}
