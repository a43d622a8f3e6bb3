#include "setup/node_check.hpp"

#include <fmt/format.h>

#include <cstring>

#include "elf/elf_file.hpp"

namespace gpuenv::setup {

std::optional<PluginBuild> read_plugin_build(const Path& plugin) {
    const ElfFile file(plugin);
    const std::string bytes = file.value_of("plugin_version");
    std::uint32_t number = 0;
    if (bytes.size() != sizeof number) return std::nullopt;
    std::memcpy(&number, bytes.data(), sizeof number);
    const std::string release = fmt::format("{}.{:02}", number >> 16U, number >> 8U & 0xFFU);
    const std::string own = file.value_of("plugin_gpuenv_version");
    return PluginBuild{release, fmt::format("{}.{}", release, number & 0xFFU), own.substr(0, own.find('\0'))};
}

}  // namespace gpuenv::setup
