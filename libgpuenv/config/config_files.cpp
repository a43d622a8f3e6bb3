#include "config/config_files.hpp"

#include <unistd.h>

#include <cerrno>

#include "config/json_tree.hpp"

namespace gpuenv {
namespace {

constexpr std::size_t config_size_limit = std::size_t{4} << 20U;

std::vector<Path> drop_ins_in(const Path& directory) {
    return matching_entries(directory, "*.json");
}

std::vector<ConfigText> read_files(const Path& file, const Path& root) {
    const auto reachable = [&](const Path& path) { return root.empty() ? path : resolved_under(root, path); };
    std::vector<ConfigText> texts;
    texts.push_back({file, read_file(reachable(file), config_size_limit)});
    const Path drop_ins = reachable(drop_in_directory(file));
    // Passing over a directory that only root can read would give root and users different rules.
    if (const FileAccess watched(drop_ins); access(drop_ins.c_str(), R_OK | X_OK) != 0 && errno != ENOENT) {
        fail("cannot read {}: {}", printable(drop_ins.native()), errno_text());
    }
    for (const Path& found : drop_ins_in(drop_ins)) {
        const Path drop_in = drop_in_directory(file) / found.filename();
        texts.push_back({drop_in, read_file(reachable(drop_in), config_size_limit)});
    }
    return texts;
}

/// Nodes with the same rules may keep their state and their driver in different places.
bool is_own_path(const JsonNode& parent, const JsonNode& child) {
    return parent.key == "gate" && (child.key == "state_dir" || child.key == "library_path");
}

void spell_out(const JsonNode& node, std::string& text) {
    text += fmt::format("{} {}:{} {}:{}(", static_cast<int>(node.kind), node.key.size(), node.key, node.text.size(),
                        node.text);
    for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
        if (!is_own_path(node, *child)) spell_out(*child, text);
    }
    text += ')';
}

}  // namespace

Path drop_in_directory(const Path& file) {
    return file.parent_path() / "conf.d";
}

std::vector<Path> drop_in_files(const Path& file) {
    return drop_ins_in(drop_in_directory(file));
}

ConfigReading::ConfigReading(const Path& file, const Path& root)
    : file_(file.empty() ? default_config_file : file),
      texts_(std::make_shared<std::vector<ConfigText>>()),
      work_([path = file_, root, texts = texts_] { *texts = read_files(std::filesystem::absolute(path), root); }) {}

const std::vector<ConfigText>& ConfigReading::texts(Seconds timeout) try {
    if (const auto hung = work_.file_that_hangs(timeout)) {
        fail("cannot read {}: its file system did not answer in {:g} s",
             printable((hung->empty() ? file_ : *hung).native()), timeout.count());
    }
    return *texts_;
} catch (const std::runtime_error& error) {
    throw ConfigError({error.what()});
}

Config ConfigReading::config(Seconds timeout) {
    return parse_config(texts(timeout));
}

std::string ConfigReading::fingerprint() {
    std::string settings;
    for (const auto& [file, text] : texts(config_timeout)) spell_out(JsonTree(text, file).root(), settings);
    return fmt::format("{:08x}", static_cast<std::uint32_t>(std::hash<std::string>()(settings)));
}

Config load_config(const Path& file) {
    return ConfigReading(file).config();
}

}  // namespace gpuenv
