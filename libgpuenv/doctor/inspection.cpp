#include "doctor/inspection.hpp"

#include "doctor/shadow_model.hpp"
#include "doctor/symbols.hpp"
#include "env/search_paths.hpp"
#include "gpu/library_names.hpp"

namespace gpuenv::doctor {
namespace {

std::optional<Toolkit> toolkit_for_builds(const Environment& environment) {
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
        const std::string home = text_of(environment, variable);
        if (auto toolkit = home.empty() ? std::nullopt : find_toolkit(tidy(home))) return toolkit;
    }
    const auto nvcc = find_program("nvcc", environment);
    return nvcc ? find_toolkit(*nvcc) : std::nullopt;
}

bool needs_torch(const ElfFile& file) {
    if (has_any(file.needed, is_torch_library)) return true;
    const auto symbols = file.symbols_needed();
    return has_any(symbols, [](auto& wanted) { return is_torch_symbol(wanted.symbol); });
}

/// Python's own symbols are in the interpreter or its libpython, however that is linked.
bool concerns_python(const LinkFailure& failure) {
    return failure.wanted.starts_with("Py") || failure.wanted.starts_with("_Py");
}

/// Watches what some calls of `open` add to a process.
class Recording {
public:
    Recording(const Loader& loader, Import& import) : loader_(loader), import_(import) { skip(); }

    void keep(DlopenCall::Need need) {
        const auto& libraries = loader_.libraries();
        import_.libraries.insert(import_.libraries.end(), libraries.begin() + libraries_seen_, libraries.end());
        for (auto failure = loader_.failures().begin() + failures_seen_; failure != loader_.failures().end();
             ++failure) {
            const bool is_absent = failure->kind == LinkFailure::Kind::not_found && !failure->culprit;
            if (is_absent && need == DlopenCall::Need::for_gpu) import_.absent_for_gpu.push_back(failure->wanted);
            if ((!is_absent || need == DlopenCall::Need::at_import) && !concerns_python(*failure))
                import_.failures.push_back(*failure);
        }
        skip();
    }

private:
    void skip() {
        libraries_seen_ = std::ssize(loader_.libraries());
        failures_seen_ = std::ssize(loader_.failures());
    }

    const Loader& loader_;
    Import& import_;
    std::ptrdiff_t libraries_seen_ = 0;
    std::ptrdiff_t failures_seen_ = 0;
};

/// libcudnn is a small front that opens its parts by name.
void open_cudnn_parts(Loader& loader, const LibraryRef& cudnn) {
    const std::string pattern = "libcudnn_*" + cudnn->name().substr(std::string_view("libcudnn").size());
    for (const Path& part : matching_entries(cudnn->path.parent_path(), pattern.c_str()))
        loader.open(part.filename(), false, cudnn);
}

}  // namespace

LibraryRef Import::library(std::string_view name_prefix) const {
    const auto found = std::find_if(libraries.begin(), libraries.end(),
                                    [&](const LibraryRef& own) { return own->name().starts_with(name_prefix); });
    return found == libraries.end() ? nullptr : *found;
}

Inspection::Inspection(const Installed& own_files, const Environment& variables, GpuTarget own_target,
                       ElfFiles& elf_files)
    : installed(own_files),
      environment(variables),
      target(std::move(own_target)),
      search(elf_files, variables, own_files.python.program),
      toolkit(toolkit_for_builds(variables)),
      nvcc(toolkit ? toolkit_version(*toolkit, variables) : std::nullopt) {
    const Loader bare = start_python();
    std::optional<Loader> with_torch;
    for (const Framework& framework : installed.frameworks) {
        Loader loader = bare;
        imports.push_back(import_framework(framework, loader));
        if (framework.name == "torch") with_torch = loader;
    }
    for (const auto& [name, file] : installed.packages.libraries) {
        if (!is_extension(file)) continue;
        const bool uses_torch = needs_torch(elf_files.at(file));
        if (uses_torch && !with_torch) continue;  // It is for those who have torch.
        Loader loader = uses_torch ? *with_torch : bare;
        imports.push_back(import_extension(file, loader));
    }
}

Loader Inspection::start_python() const {
    return {search, words(text_of(environment, "LD_PRELOAD"), ":")};
}

/// Where the loader finds nothing, packages open a copy from the environment by its path, and try again.
void Inspection::use_package_search(Loader& loader, const Path& packages, bool prefers_wheels) const {
    loader.use_finder([this, packages, prefers_wheels, find = finder_under_preload(search, environment, packages)](
                          const std::string& name, const LibraryRef& requester, const Loader& process) {
        const auto by_hand = [&](const Path& path) {
            LibrarySearch::Found found = find(path, requester, process);
            if (found.library && found.library->route == Route::path) found.library->route = Route::by_hand;
            return found;
        };
        if (const auto wheel = prefers_wheels && !mentions(name, "/") ? wheel_library(packages, name) : std::nullopt)
            return by_hand(*wheel);
        LibrarySearch::Found found = find(name, requester, process);
        const auto copy = installed.packages.libraries.find(name);
        return found.library || !found.passed_over.empty() || copy == installed.packages.libraries.end()
                   ? found
                   : by_hand(copy->second);
    });
}

Import Inspection::import_framework(const Framework& framework, Loader& loader) const {
    Import import{framework.title(), &framework, framework.kernels, {}, {}, {}};
    use_package_search(loader, framework.packages, framework.prefers_wheels);
    Recording recording(loader, import);
    LibraryRef first;
    for (const DlopenCall& call : framework.dlopen_calls) {
        const LibraryRef opened = loader.open(call.name, call.global, mentions(call.name, "/") ? nullptr : first);
        if (!first) first = opened;
        recording.keep(call.need);
    }
    if (const LibraryRef cudnn = import.library("libcudnn.so")) open_cudnn_parts(loader, cudnn);
    recording.keep(DlopenCall::Need::optional);
    return import;
}

Import Inspection::import_extension(const Path& file, Loader& loader) const {
    Import import{file.filename(), nullptr, file, {}, {}, {}};
    use_package_search(loader, installed.package_of(file).parent_path(), false);
    Recording recording(loader, import);
    loader.open(file);
    recording.keep(DlopenCall::Need::at_import);
    return import;
}

Import Inspection::import_after(const Import& earlier, const Framework& later) const {
    Loader loader = start_python();
    (void)(earlier.framework == nullptr ? import_extension(earlier.root, loader)
                                        : import_framework(*earlier.framework, loader));
    return import_framework(later, loader);
}

/// A module for this Python, or a library of torch operators. Other libraries come in through one of those.
bool Inspection::is_extension(const Path& file) const {
    const std::string name = file.filename();
    if (!name.ends_with(".so") || installed.belongs_to_framework(file)) return false;
    std::string digits = installed.python.release;
    std::erase(digits, '.');
    if (mentions(name, ".cpython-")) return number_after(name, ".cpython-") == digits;
    const ElfFile& content = search.files().at(file);
    if (content.state != ElfFile::State::sound) return !name.starts_with("lib");
    return name.ends_with(".abi3.so") || needs_torch(content) || content.defines("PyInit_" + file.stem().native());
}

}  // namespace gpuenv::doctor
