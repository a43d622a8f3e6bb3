// Prints what the model expects of `loader_real.c`: PROGRAM, then pairs of a name and "global" or "local". The modelled
// environment is in the variables that start with MODEL_.
#include <fmt/format.h>
#include <unistd.h>

#include "doctor/shadow_model.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    using namespace gpuenv;
    const Strings arguments(argv + 1, argv + argc);
    constexpr std::string_view prefix = "MODEL_";
    Environment environment;
    for (const auto& [name, value] : read_environment(environ)) {
        if (name.starts_with(prefix)) environment[name.substr(prefix.size())] = value;
    }
    ElfFiles files;
    const LibrarySearch search(files, environment, arguments.at(0));
    Loader loader(search, words(text_of(environment, "LD_PRELOAD")));
    loader.use_finder(finder_under_preload(search, environment, text_of(environment, "PACKAGES")));
    for (std::size_t i = 1; i + 1 < arguments.size() && loader.failures().empty(); i += 2) {
        loader.open(arguments[i], arguments[i + 1] == "global");
    }
    for (const LinkFailure& failure : loader.failures()) fmt::print("failed {}\n", failure.wanted);
    for (const LibraryRef& library : loader.libraries()) {
        if (loader.failures().empty()) fmt::print("{}\n", library->path.native());
    }
}
