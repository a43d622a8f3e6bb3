#include "elf/loader.hpp"
#include "gpu/library_names.hpp"

namespace gpuenv {
namespace {

using Kind = LinkFailure::Kind;

bool is_driver_symbol(std::string_view name) {
    return name.starts_with("nvml") || (name.starts_with("cu") && name.size() > 2 && name[2] >= 'A' && name[2] <= 'Z');
}

}  // namespace

Loader::Loader(const LibrarySearch& search, const Strings& preload)
    : program_(search.program()), find_([&search](const std::string& name, const LibraryRef& requester, const Loader&) {
          return search.find(name, requester);
      }) {
    add(program_);
    global_scope_ = {program_};
    for (const std::string& name : preload) {
        auto found = find_(name, program_, *this).library;  // The loader warns of a bad one, and carries on.
        if (!found || found->file->state != ElfFile::State::sound || by_file_.contains(found->file)) continue;
        found->route = Route::preload;
        found->via = name;
        global_scope_.push_back(std::make_shared<Library>(*found));
        add(global_scope_.back());
    }
    map_needs(global_scope_);
}

LibraryRef Loader::loaded(const std::string& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
}

void Loader::add(const LibraryRef& library) {
    libraries_.push_back(library);
    by_file_[library->file] = library;
    by_name_.emplace(library->path, library);
    if (!library->file->soname.empty()) by_name_.emplace(library->file->soname, library);
}

LibraryRef Loader::map(const std::string& name, const LibraryRef& requester, bool is_root) {
    if (LibraryRef known = loaded(name)) return known;
    auto [found, passed_over] = find_(name, requester, *this);
    if (!found) {
        const LibraryRef unusable = passed_over.empty() ? nullptr : std::make_shared<Library>(passed_over.front());
        if (!is_driver_library(name))
            failures_.push_back({.kind = Kind::not_found, .user = requester, .wanted = name, .culprit = unusable});
        return nullptr;
    }
    // What dlopen loads does not inherit its caller's RPATH.
    if (is_root) std::swap(found->requester, found->caller);
    LibraryRef library = by_file_.contains(found->file) ? by_file_.at(found->file) : std::make_shared<Library>(*found);
    if (found->file->state == ElfFile::State::damaged) {
        failures_.push_back({.kind = Kind::damaged, .user = requester, .wanted = name, .culprit = library});
        return nullptr;
    }
    if (!by_file_.contains(found->file)) add(library);
    by_name_.emplace(name, library);
    return library;
}

bool Loader::map_needs(std::vector<LibraryRef>& scope) {
    std::set<LibraryRef> in_scope(scope.begin(), scope.end());
    bool whole = true;
    for (std::size_t i = 0; i < scope.size(); ++i) {
        const LibraryRef library = scope[i];
        const auto [needs, is_new] = needs_.try_emplace(library);
        for (const std::string& name : is_new ? library->file->needed : Strings()) {
            const LibraryRef need = map(name, library, false);
            if (need || !is_driver_library(name)) needs->second.push_back(need);
        }
        for (const LibraryRef& need : needs->second) {
            whole = whole && need && need->file->lists_symbols();
            if (need && in_scope.insert(need).second) scope.push_back(need);
        }
    }
    return whole;
}

void Loader::check_links(const LibraryRef& library, const std::vector<LibraryRef>& scope) {
    const std::vector<LibraryRef>& needs = needs_.at(library);
    std::set<std::string_view> lacking;
    for (const Requirement& wanted : library->file->versions_needed) {
        const LibraryRef provider = loaded(std::string(wanted.library));
        if (!provider || provider->file->offers_version(wanted.version) || !lacking.insert(wanted.library).second)
            continue;
        failures_.push_back({.kind = Kind::no_version,
                             .user = library,
                             .wanted = std::string(wanted.version),
                             .culprit = provider,
                             .user_needs = needs});
    }
    if (!lacking.empty()) return;
    const bool awaits_driver = has_any(library->file->needed, is_driver_library);
    for (const Requirement& wanted : library->file->symbols_needed()) {
        const auto defined_in = [&](const std::vector<LibraryRef>& libraries) {
            return has_any(libraries, [&](const LibraryRef& other) {
                return other->file->defines(wanted.symbol, wanted.version);
            });
        };
        // Which definition wins does not matter here, and the library's own needs nearly always have one.
        if (defined_in(needs) || defined_in(global_scope_) || defined_in(scope)) continue;
        if (awaits_driver && is_driver_symbol(wanted.symbol)) continue;
        failures_.push_back({.kind = Kind::no_symbol,
                             .user = library,
                             .wanted = std::string(wanted.symbol),
                             .culprit = loaded(std::string(wanted.library)),
                             .user_needs = needs});
    }
}

void Loader::check_program() {
    if (!map_needs(global_scope_)) return;
    for (const LibraryRef& library : global_scope_) check_links(library, global_scope_);
}

LibraryRef Loader::open(const std::string& name, bool global, const LibraryRef& caller) {
    const std::size_t first_new = libraries_.size();
    LibraryRef root = map(name, caller ? caller : program_, true);
    if (!root) return nullptr;
    std::vector<LibraryRef> scope{root};
    // With a library missing, each of its symbols would be reported too.
    if (map_needs(scope)) {
        for (std::size_t i = first_new; i < libraries_.size(); ++i) check_links(libraries_[i], scope);
    }
    if (global) global_scope_.insert(global_scope_.end(), scope.begin(), scope.end());
    return root;
}

}  // namespace gpuenv
