// Prints what the model expects of `loader_real.c`: PROGRAM, then pairs of a name and "global" or "local".
#include <fmt/format.h>
#include <unistd.h>

#include "elf/loader.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    using namespace gpuenv;
    const Strings arguments(argv + 1, argv + argc);
    const Environment environment = read_environment(environ);
    ElfFiles files;
    const LibrarySearch search(files, {{"LD_LIBRARY_PATH", text_of(environment, "MODEL_LD_LIBRARY_PATH")}},
                               arguments.at(0));
    Loader loader(search, words(text_of(environment, "MODEL_LD_PRELOAD")));
    for (std::size_t i = 1; i + 1 < arguments.size() && loader.failures().empty(); i += 2) {
        loader.open(arguments[i], arguments[i + 1] == "global");
    }
    for (const LinkFailure& failure : loader.failures()) fmt::print("failed {}\n", failure.wanted);
    for (const LibraryRef& library : loader.libraries()) {
        if (loader.failures().empty()) fmt::print("{}\n", library->path.native());
    }
}
