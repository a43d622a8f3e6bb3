#pragma once

#include <functional>
#include <set>

#include "elf/library_search.hpp"

namespace gpuenv {

/// Why `dlopen` would fail.
struct LinkFailure {
    enum class Kind { not_found, damaged, no_version, no_symbol };

    Kind kind;
    LibraryRef user;
    std::string wanted;  ///< A library's name, a version or a symbol.
    /// The damaged or unusable file, or the library in which the version or symbol is expected. Null if unknown.
    LibraryRef culprit{};
    std::vector<LibraryRef> user_needs{};

    /// There is no file of that name at all.
    [[nodiscard]] bool is_absent() const { return kind == Kind::not_found && !culprit; }
};

/// A process, as ld.so would build it with RTLD_NOW. A copy goes on from the same state.
class Loader {
public:
    /// Chooses the file for a name that nothing loaded answers to.
    using Finder = std::function<LibrarySearch::Found(const std::string& name, const LibraryRef& requester,
                                                      const Loader& process)>;

    /// Starts the search's program, after the libraries in `preload`.
    Loader(const LibrarySearch& search, const Strings& preload);

    void use_finder(Finder finder) { find_ = std::move(finder); }

    /// dlopen, called from `caller` or else from the program. Null if the file itself is not there. Unlike the real
    /// one, it goes on after a failure, so that all are found.
    LibraryRef open(const std::string& name, bool global = false, const LibraryRef& caller = nullptr);

    /// Checks the symbols of the program and of what it links, as the loader does when it starts.
    void check_program();

    /// In the order of loading.
    [[nodiscard]] const std::vector<LibraryRef>& libraries() const { return libraries_; }
    [[nodiscard]] const std::vector<LinkFailure>& failures() const { return failures_; }
    /// Null if nothing loaded answers to it.
    [[nodiscard]] LibraryRef loaded(const std::string& name) const;

private:
    LibraryRef map(const std::string& name, const LibraryRef& requester, bool is_root);
    void add(const LibraryRef& library);
    /// The roots and all that they need, breadth first. False if some are missing.
    bool map_needs(std::vector<LibraryRef>& scope);
    void check_links(const LibraryRef& library, const std::vector<LibraryRef>& scope);

    LibraryRef program_;
    Finder find_;
    std::vector<LibraryRef> libraries_;
    std::vector<LibraryRef> global_scope_;
    std::map<std::string, LibraryRef, std::less<>> by_name_;
    std::map<const ElfFile*, LibraryRef> by_file_;
    std::map<LibraryRef, std::vector<LibraryRef>> needs_;
    std::vector<LinkFailure> failures_;
};

}  // namespace gpuenv
