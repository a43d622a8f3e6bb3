#include "container/runtimes/plugin_libraries.hpp"

#include <array>

#include "base/error.hpp"
#include "elf/loader.hpp"
#include "gpu/library_names.hpp"

namespace gpuenv::container {
namespace {

[[noreturn]] void report(const LinkFailure& failure) {
    const std::string user = failure.user->shown();
    const std::string culprit = failure.culprit ? failure.culprit->shown() : "";
    switch (failure.kind) {
        case LinkFailure::Kind::not_found:
            fail("{} needs {}, which is not found", user, failure.wanted);
        case LinkFailure::Kind::damaged:
            fail("{} {}", culprit, failure.culprit->file->problem);
        case LinkFailure::Kind::no_version:
            fail("{} needs {}, which {} does not have", user, failure.wanted, culprit);
        case LinkFailure::Kind::no_symbol:
            break;
    }
    fail("{} needs the symbol {}, which none of its libraries has", user, failure.wanted);
}

/// Whether a container must use its own copy of this library: a part of glibc or of the C++ runtime, which every
/// process has loaded already; the driver's, which the container's runtime brings; or NCCL itself.
bool belongs_to_image(std::string_view name) {
    constexpr std::array stems{"ld-linux",     "libc.so",      "libm.so",     "libmvec.so",  "libdl.so",
                               "librt.so",     "libutil.so",   "libanl.so",   "libnsl.so.1", "libpthread.so",
                               "libresolv.so", "libstdc++.so", "libgcc_s.so", "libnccl.so"};
    return is_driver_library(name) || starts_with_any(name, stems);
}

void add_with_needs(const std::string& name, const Loader& process, Strings& seen, std::vector<NamedLibrary>& order) {
    const LibraryRef library = process.loaded(name);
    if (!library || belongs_to_image(name) || contains(seen, name)) return;
    seen.push_back(name);
    for (const std::string& need : library->file->needed) add_with_needs(need, process, seen, order);
    order.push_back({name, resolved(library->path)});
}

/// The last word of each string constant that has `marker` in that word. The linker stores no name by itself if some
/// message ends in it.
Strings last_words_with(std::string_view marker, const ElfFile& file) {
    const FilePart constants = file.content_of(".rodata");
    const std::string_view text = constants.bytes();
    constexpr std::string_view separators("\0 ", 2);
    Strings found;
    for (std::size_t at = 0; (at = text.find(marker, at)) < text.size();) {
        const std::size_t start = text.find_last_of(separators, at) + 1;
        at = text.find_first_of(separators, at);
        if (at < text.size() && text[at] == '\0') found.emplace_back(text.substr(start, at - start));
    }
    return found;
}

/// NCCL opens its other plugins itself, and does not get them from here.
bool may_be_brought(const std::string& name) {
    return name.starts_with("lib") && !mentions(name, "/") && !name.starts_with("libnccl") && !belongs_to_image(name);
}

}  // namespace

std::vector<NamedLibrary> plugin_libraries(const Path& plugin, const std::string& library_path) {
    ElfFiles files;
    if (const ElfFile& file = files.at(plugin); file.state != ElfFile::State::sound) {
        fail("{} {}", plugin.native(), file.state == ElfFile::State::absent ? "is missing" : file.problem);
    }
    // No program is known yet, so the process starts with nothing loaded.
    const LibrarySearch search(files, {{"LD_LIBRARY_PATH", library_path}}, "");
    Loader process(search, {});
    process.open(plugin);
    for (const LinkFailure& failure : process.failures()) {
        if (!failure.wanted.starts_with("libnccl.so")) report(failure);  // Whichever NCCL opens it is loaded already.
    }
    Strings seen;
    std::vector<NamedLibrary> order;
    add_with_needs(plugin, process, seen, order);
    order.back().name = plugin.filename();
    return order;
}

std::vector<NamedLibrary> opened_by_plugin(const Path& plugin, const std::string& library_path) {
    ElfFiles files;
    const LibrarySearch search(files, {{"LD_LIBRARY_PATH", library_path}}, "");
    Loader process(search, {});
    process.open(plugin);
    Strings seen;
    std::vector<NamedLibrary> linked;
    add_with_needs(plugin, process, seen, linked);

    std::vector<NamedLibrary> opened;
    for (const NamedLibrary& library : linked) {
        const LibraryRef caller = process.loaded(library.name);
        for (const std::string& name : last_words_with(".so", *caller->file)) {
            if (!may_be_brought(name) || contains(seen, name)) continue;
            Loader trial = process;
            if (trial.open(name, false, caller) && trial.failures().size() == process.failures().size())
                add_with_needs(name, trial, seen, opened);
        }
    }
    // On some of AWS's instances, aws-ofi-nccl points NCCL_TOPO_FILE at a file in there.
    for (const std::string& path : last_words_with("/xml", files.at(plugin))) {
        if (path.starts_with('/') && path.ends_with("/xml") && is_dir(path)) opened.push_back({path, path});
    }
    return opened;
}

}  // namespace gpuenv::container
