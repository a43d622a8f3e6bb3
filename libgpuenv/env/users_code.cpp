#include "env/users_code.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/file_watch.hpp"
#include "env/environment.hpp"

namespace gpuenv {
namespace {

bool belongs_to_caller(const Path& path) {
    const FileAccess watched(path);
    struct stat status{};
    return stat(path.c_str(), &status) == 0 && status.st_uid == getuid();
}

}  // namespace

bool is_users(const Path& path, const Environment& environment) {
    if (!path.is_absolute()) return true;
    const Path home = tidy(text_of(environment, "HOME"));
    if (home.is_absolute() && home.has_relative_path() && is_within(path, home)) return true;
    // Root, or the account that installed gpuenv, owns the site's software too.
    return getuid() != 0 && belongs_to_caller(path) && !belongs_to_caller("/proc/self/exe");
}

Environment without_start_up_code(Environment environment) {
    constexpr std::array names{"LD_PRELOAD", "LD_AUDIT", "GCONV_PATH", "BASH_ENV", "ENV", "PS4", "SHELLOPTS"};
    constexpr std::array prefixes{"BASH_FUNC_", "LUA_INIT", "CUDA_INJECTION"};
    std::erase_if(environment, [&](const auto& variable) {
        return contains(names, variable.first) || starts_with_any(variable.first, prefixes);
    });
    return environment;
}

Value without_users_entries(const char* variable, const Environment& environment) {
    Strings entries = entries_of(environment, variable);
    std::erase_if(entries, [&](const std::string& entry) { return is_users(entry, environment); });
    return list_of(entries);
}

}  // namespace gpuenv
