#include "doctor/blame.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <memory>

#include "base/text.hpp"
#include "env/environment.hpp"

namespace gpuenv::doctor {

std::optional<Path> own_copy_of(const Library& library, const Inspection& inspection) {
    std::vector<Path> copies;
    for (auto [copy, end] = inspection.installed.packages.libraries.equal_range(library.name()); copy != end; ++copy)
        copies.push_back(copy->second);
    if (inspection.installed.python.kind == PythonKind::conda)
        copies.push_back(inspection.installed.python.prefix / "lib" / library.name());
    if (library.requester) {
        const Strings all_entries = entries_of(inspection.environment, "LD_LIBRARY_PATH");
        const auto bundled = inspection.search.find_own(library.name(), library.requester, all_entries).library;
        if (bundled) copies.insert(copies.begin(), bundled->shown());
    }
    std::erase_if(copies, [&](const Path& copy) { return !is_file(copy) || same_file(copy, library.path); });
    return copies.empty() ? std::optional<Path>() : copies.front();
}

LibraryRef suspect_for(const LinkFailure& failure, const Inspection& inspection) {
    if (failure.culprit) return failure.culprit;
    LibraryRef by_name;
    for (const LibraryRef& need : failure.user_needs) {
        const auto copy = own_copy_of(*need, inspection);
        if (copy && inspection.search.files().at(*copy).defines(failure.wanted)) return need;
        // ncclAllReduce is in libnccl. The longest match tells cublasLt from cublas.
        const std::string name = need->name();
        const std::string stem = name.substr(0, name.find('.')).erase(0, 3);
        const bool matches =
            stem.size() > 2 &&
            std::string_view(failure.wanted).substr(failure.wanted.starts_with("__") ? 2 : 0).starts_with(stem);
        if (matches && (!by_name || name.size() > by_name->name().size())) by_name = need;
    }
    return by_name;
}

Cause cause_of(const Library& library) {
    if (library.route == Route::library_path) return {Cause::Kind::library_path_entry, library.via};
    return {Cause::Kind::file, resolved(library.path)};
}

Cause cause_of(const LinkFailure& failure, const Inspection& inspection) {
    if (const LibraryRef suspect = suspect_for(failure, inspection)) return cause_of(*suspect);
    if (failure.kind == LinkFailure::Kind::not_found) return {Cause::Kind::missing_library, failure.wanted};
    return {Cause::Kind::missing_symbols, failure.user->path};
}

bool is_torch_symbol(std::string_view symbol) {
    return symbol.starts_with("aoti_torch_") ||
           (symbol.starts_with("_Z") &&
            (mentions(symbol, "3c10") || mentions(symbol, "N2at") || mentions(symbol, "NK2at") ||
             mentions(symbol, "N5torch") || mentions(symbol, "N6caffe2")));
}

std::string readable_symbol(const std::string& symbol) {
    const std::unique_ptr<char, decltype(&std::free)> plain(
        symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
    return plain ? fmt::format("{} ({})", excerpt(symbol, 200), excerpt(plain.get(), 100)) : excerpt(symbol, 200);
}

}  // namespace gpuenv::doctor
