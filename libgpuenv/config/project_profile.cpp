#include "config/project_profile.hpp"

#include "base/child_process.hpp"
#include "base/file_work.hpp"
#include "config/catalog.hpp"
#include "config/json_tree.hpp"

namespace gpuenv {

std::string project_name(const std::string& given) {
    const Path path = std::filesystem::absolute(given);
    // After a link, ".." does not lead back to where it came from.
    return contains(path, "..") ? resolved(path.parent_path()) / path.filename() : path.lexically_normal();
}

ConfigText read_project_file(const std::string& name) try {
    FileWork reading([&] { return Strings{read_file(name, project_size_limit)}; }, descriptor_in_path(name));
    return {name, reading.result(default_file_timeout).at(0)};
} catch (const Error& error) {
    refuse("{}", error.what());
}

ConfigText only_settings(const ConfigText& project) {
    return {project.file, compact_json(JsonTree(project.text, project.file).root(), {"description", "$schema"})};
}

Config with_project_profile(Config site, const ConfigText& project) {
    Strings problems;
    Profile profile = parse_project_profile(project, problems);
    if (profile.extends && looks_like_file(*profile.extends) && !site.names.contains(lowercase(*profile.extends))) {
        problems.push_back(profile.place + ": extends: give one of the site's profiles here, and not a file");
    } else if (profile.extends) {
        try {
            profile.extends = known_name(site, *profile.extends);
        } catch (const Error& error) {
            problems.push_back(fmt::format("{}: extends: {}", profile.place, error.what()));
        }
    }
    if (!problems.empty()) refuse("{}", excerpt(join(problems, "; "), 2000));
    site.project = profile.name;
    site.names[lowercase(profile.name)] = profile.name;
    site.profiles[lowercase(site.project)] = std::move(profile);
    return site;
}

}  // namespace gpuenv
