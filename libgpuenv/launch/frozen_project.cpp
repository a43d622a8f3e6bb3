#include "launch/frozen_project.hpp"

#include "config/catalog.hpp"
#include "config/project_profile.hpp"
#include "env/state_codec.hpp"
#include "env/variables.h"
#include "launch/saved_profile.hpp"

namespace gpuenv {

// Job records hold these keys too, so none may be renamed.
GPUENV_STATE_FIELDS(ConfigText, file, text)
GPUENV_STATE_FIELDS(FrozenProject, content, is_submitted)

namespace {

std::optional<FrozenProject> frozen_under(const Value& name, const Environment& environment) {
    auto frozen = name && looks_like_file(*name) ? frozen_project(environment) : std::nullopt;
    return frozen && frozen->content.file == name ? frozen : std::nullopt;
}

}  // namespace

std::optional<FrozenProject> frozen_project(const Environment& environment) {
    const auto frozen = decode_state<FrozenProject>(text_of(environment, frozen_project_variable));
    return frozen && frozen->content.file.starts_with('/') ? frozen : std::nullopt;
}

TakenName take_name(const std::string& given, Reader reader, const Environment& environment,
                    const std::function<Config()>& site) {
    if (!looks_like_file(given)) return {given};
    const std::string name = project_name(given);
    const auto frozen = frozen_under(name, environment);
    if (frozen && frozen->is_submitted && reader != Reader::new_job) return {name};
    Config config = site();
    if (config.names.contains(lowercase(given))) return {given};
    const ConfigText content = read_project_file(name);
    config = with_project_profile(std::move(config), content);
    return {name,
            {{frozen_project_variable, encode_state(FrozenProject{only_settings(content), reader != Reader::command})}},
            config.profiles.at(lowercase(name)).description};
}

Config with_frozen_project(Config site, const Value& name, const Environment& environment) {
    const auto frozen = frozen_under(name, environment);
    if (!frozen && name && name->starts_with('/') && environment.contains(frozen_project_variable) &&
        !frozen_project(environment))
        refuse("cannot apply {}, because {} is damaged or comes from another release of gpuenv; submit the job again",
               quote(*name), frozen_project_variable);
    return frozen ? with_project_profile(std::move(site), frozen->content) : std::move(site);
}

Patch drop_other_project(const Environment& environment) {
    const Value active = lookup(environment, profile_variable);
    Patch patch;
    if (environment.contains(frozen_project_variable) && !frozen_under(active, environment))
        patch[frozen_project_variable] = std::nullopt;
    if (const Value saved = saved_name(environment); saved && looks_like_file(*saved) && saved != active)
        patch[saved_profile_variable] = std::nullopt;
    return patch;
}

std::string project_fingerprint(const std::string& name, const Environment& environment) {
    const auto frozen = frozen_under(name, environment);
    return frozen ? std::to_string(std::hash<std::string>()(name + '\0' + frozen->content.text)) : "";
}

}  // namespace gpuenv
