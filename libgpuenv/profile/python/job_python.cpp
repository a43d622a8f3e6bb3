#include "profile/python/job_python.hpp"

#include "env/search_paths.hpp"
#include "profile/python/python_env.hpp"

namespace gpuenv {
namespace {

constexpr const char* uv_python = ".venv/bin/python";

std::string pixi_python(const std::string& environment) {
    return ".pixi/envs/" + environment + "/bin/python";
}

std::optional<Path> python_in_project(const Path& directory, const Strings& programs) {
    const Path start = resolved(directory);
    for (Path place = start; place.has_relative_path(); place = place.parent_path()) {
        // A .venv further up belongs to no project that this directory is part of.
        if (place != start && !is_file(place / "pyproject.toml") && !is_file(place / "pixi.toml")) continue;
        for (const std::string& program : programs) {
            if (is_program(place / program)) return place / program;
        }
    }
    return std::nullopt;
}

/// The value of one of the tool's own options. Those end at the first word that is no option or option's value.
Value tool_option(const Strings& command, const Strings& names) {
    for (std::size_t at = 1; at < command.size(); ++at) {
        const std::string& word = command[at];
        const std::size_t equals = word.find('=');
        if (contains(names, word.substr(0, equals)) && equals != std::string::npos) return word.substr(equals + 1);
        if (contains(names, word) && at + 1 < command.size()) return command[at + 1];
        if (!word.starts_with('-') && word != "run" && !command[at - 1].starts_with('-')) break;
        if (word.starts_with("python") || word.ends_with(".py")) break;
    }
    return std::nullopt;
}

std::optional<Path> python_of_command(const Strings& command, const Environment& environment) {
    const std::string tool = Path(command.front()).filename();
    if (tool == "uv" && contains(command, "run"))
        return python_in_project(tool_option(command, {"--project", "--directory"}).value_or("."), {uv_python});
    if (tool == "pixi" && contains(command, "run")) {
        const Path manifest = std::filesystem::absolute(tool_option(command, {"--manifest-path", "-m"}).value_or("."));
        return python_in_project(is_dir(manifest) ? manifest : manifest.parent_path(),
                                 {pixi_python(tool_option(command, {"--environment", "-e"}).value_or("default"))});
    }
    // Any program of an environment, such as torchrun, runs with that environment's Python.
    const auto program = mentions(command.front(), "/") ? std::optional<Path>(command.front())
                                                        : find_program(command.front(), environment);
    if (!program) return std::nullopt;
    const Path bin = tidy(std::filesystem::absolute(*program)).parent_path();
    const bool is_environment = is_file(bin / "../pyvenv.cfg") || is_dir(bin / "../conda-meta");
    if (is_environment && is_program(bin / "python")) return bin / "python";
    const bool names_a_python = mentions(command.front(), "/") && tool.starts_with("python") && is_program(bin / tool);
    return names_a_python ? std::optional(bin / tool) : std::nullopt;
}

}  // namespace

std::optional<Path> project_python(const Path& directory) {
    return python_in_project(directory, {uv_python, pixi_python("default")});
}

JobPython job_python(const Strings& command, const Environment& environment) {
    if (const auto python = command.empty() ? std::nullopt : python_of_command(command, environment))
        return {*python, commands_python};
    if (const auto python = chosen_python_directory(environment) ? std::nullopt : project_python("."))
        return {*python, "the project's Python"};
    return {active_python(environment).value_or("none"), "the active Python"};
}

}  // namespace gpuenv
