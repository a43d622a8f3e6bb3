#pragma once

#include "doctor/inspection.hpp"
#include "doctor/shadow_model.hpp"

extern "C" {
#include "shadow/net_plugin.h"
}

namespace gpuenv::doctor {

/// One of NCCL's variables, from the environment or from a nccl.conf.
struct NcclSetting {
    std::string name;
    nccl_setting found;

    [[nodiscard]] std::string value() const { return found.value; }
    [[nodiscard]] std::string file() const { return found.file; }
    /// Such as `NCCL_NET="IB" in /etc/nccl.conf`.
    [[nodiscard]] std::string shown() const;
    [[nodiscard]] std::string how_to_remove() const;
};

/// What one `dlopen` by NCCL would do.
struct OpenedLibrary {
    std::vector<LibraryRef> libraries;   ///< The library itself, then those that it brings in. Empty if it fails.
    std::optional<LinkFailure> failure;  ///< The first.
    bool is_absent = false;              ///< There is no file of that name at all.

    /// Such as "/opt/lib/libfabric.so.1 needs libhwloc.so.5, which is not found".
    [[nodiscard]] std::string why_it_fails() const;
};

/// What becomes of the network plugin.
struct PluginOutcome {
    /// In the order of how far NCCL gets.
    enum class Kind { not_wanted, not_found, not_loadable, wrong_version, usable };

    Kind kind = Kind::not_wanted;
    std::string name{};  ///< The last that NCCL asks the loader for.
    OpenedLibrary opened{};
    net_versions exported = 0;
};

/// A process that has loaded an NCCL, and is about to start it.
class NcclProcess {
public:
    NcclProcess(const Inspection& inspection, const Import& import, LibraryRef library);

    LibraryRef nccl;              ///< Or the library that has it linked in.
    int release;                  ///< In the form of NCCL_RELEASE.
    net_versions known;           ///< Empty if the file does not tell. Any plugin that loads then counts as usable.
    NcclSetting network{};        ///< NCCL_NET
    NcclSetting wanted_plugin{};  ///< NCCL_NET_PLUGIN
    PluginOutcome plugin;

    /// "NCCL 2.21.5"
    [[nodiscard]] std::string title() const;
    [[nodiscard]] NcclSetting setting(const std::string& name) const;
    [[nodiscard]] OpenedLibrary open_verbs() const;

private:
    /// Of several plugins, the first that is usable, or else the one that gets furthest.
    [[nodiscard]] PluginOutcome open_plugin() const;
    /// Tries each name that is not empty, until one loads. If none does, gives the first whose file exists.
    [[nodiscard]] OpenedLibrary open_any(const Strings& names) const;
    [[nodiscard]] PluginOutcome try_plugin(const net_plugin_names& names) const;
    [[nodiscard]] OpenedLibrary open(const std::string& name) const;

    const Environment& environment_;
    Loader loader_;
    Value account_home_;
};

/// One for each NCCL that some working import loads.
std::vector<NcclProcess> nccl_processes(const Inspection& inspection);

}  // namespace gpuenv::doctor
