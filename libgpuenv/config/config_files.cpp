#include "config/config_files.hpp"

#include <cerrno>

#include "base/child_process.hpp"
#include "config/json_tree.hpp"

namespace gpuenv {
namespace {

constexpr const char* drop_in_pattern = "*.json";

/// Where `paths` are, if `root` leads to the node's own files.
std::vector<Path> reachable(const std::vector<Path>& paths, const Path& root) {
    if (root.empty() || paths.empty()) return paths;
    const auto resolve = [&] {
        Strings under_root;
        for (const Path& path : paths) {
            const FileAccess watched(path);
            under_root.push_back(resolved_under(root, path));
        }
        return under_root;
    };
    const Strings found = FileWork(resolve, descriptor_in_path(root.native())).result(config_timeout);
    return {found.begin(), found.end()};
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
    return matching_entries(drop_in_directory(file), drop_in_pattern);
}

ConfigReading::ConfigReading(const Path& file, const Path& root) try
    : file_(std::filesystem::absolute(file.empty() ? default_config_file : file)),
      root_(root),
      first_(reachable({file_, drop_in_directory(file_)}, root)) {
} catch (const std::runtime_error& error) {
    throw ConfigError({error.what()});
}

const std::vector<ConfigText>& ConfigReading::texts(Seconds timeout) try {
    if (!texts_.empty()) return texts_;
    std::vector<ConfigText> texts{{file_, first_.result(timeout).front().text()}};
    // Passing over a directory that only root can read would give root and users different rules.
    const Fetched& directory = first_.result(timeout).back();
    if (directory.error == ENOENT) return texts_ = std::move(texts);
    std::vector<Path> drop_ins = directory.entries(drop_in_pattern);
    for (Path& path : drop_ins) path = drop_in_directory(file_) / path.filename();
    FileFetch rest(reachable(drop_ins, root_));
    for (const Fetched& drop_in : rest.result(timeout)) texts.push_back({drop_ins[texts.size() - 1], drop_in.text()});
    return texts_ = std::move(texts);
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
