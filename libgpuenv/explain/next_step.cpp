#include "explain/next_step.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace gpuenv::explain {
namespace {

// Each of these returns nothing if the line does not give what it needs.

/// The path that an error names: in quotes from Python, and between colons from a shell. Empty if the quoted line has
/// escapes or is cut, because a command must not get a wrong path.
std::string path_named_in(std::string_view line) {
    const auto between = [&](std::string_view before, std::string_view after) {
        const std::size_t start = line.find(before);
        const std::size_t end = start == std::string_view::npos ? start : line.find(after, start + before.size());
        return end == std::string_view::npos ? "" : line.substr(start + before.size(), end - start - before.size());
    };
    std::string_view path = between("Parent directory ", " does not exist");
    for (const char* before : {"directory: '", "name = '", "open file '", "no access: '", "No such file: '"}) {
        if (path.empty()) path = between(before, "'");
    }
    if (path.empty()) path = between("Could not open stdout file ", ": ");
    for (const char* after : {": No such file", ": Permission denied", ": command not found", ": not found"}) {
        const std::size_t end = line.find(after);
        const std::size_t colon = line.substr(0, end).rfind(": ");
        if (path.empty() && end != std::string_view::npos && colon != std::string_view::npos)
            path = line.substr(colon + 2, end - colon - 2);
    }
    return mentions(path, "\\") || mentions(path, "\xef\xbf\xbd") || mentions(path, "'") ? "" : std::string(path);
}

std::string path_argument(const std::string& path) {
    return shell_word(path.starts_with('-') ? "./" + path : path);
}

std::string relative_hint(const std::string& path) {
    return path.starts_with('/') ? ""
                                 : " The path is relative to the job's directory, which is where you ran sbatch "
                                   "unless the script changes it.";
}

std::string find_the_file(const std::string& line) {
    const std::string path = path_named_in(line);
    if (path.empty()) return "";
    if (mentions(path, "/spool/") && mentions(path, "/job"))
        return "Slurm runs a copy of the job script, so the files beside the script are not beside that copy. Find "
               "them through $SLURM_SUBMIT_DIR, and not through $0.";
    if (path.starts_with("~/"))
        return "The program does not expand ~. Write $HOME in the job script, or the full path.";
    return fmt::format(
        "Check the path with `ls -ld {}`.{} If the program writes this file, create its directory first.",
        path_argument(path), relative_hint(path));
}

std::string make_the_directory(const std::string& line) {
    const std::string path = path_named_in(line);
    const bool names_directory = mentions(line, "Parent directory ") || mentions(line, "non-existent directory");
    const std::string directory = names_directory ? path : tidy(path).parent_path().native();
    if (directory.empty()) return "";
    return fmt::format("Create the directory before the job writes to it: `mkdir -p {}`.{}", path_argument(directory),
                       relative_hint(directory));
}

std::string allow_the_file(const std::string& line) {
    const std::string path = path_named_in(line);
    if (path.empty()) return "";
    return fmt::format(
        "If it is a program or a script, run `chmod +x {0}`. Otherwise check its owner with `ls -ld {0}`.",
        path_argument(path));
}

std::string find_the_command(const std::string& line) {
    const std::string name = path_named_in(line);
    if (name.empty() || mentions(line, "bad interpreter")) return "";
    if (mentions(name, "/"))
        return fmt::format("Check the path with `ls -l {}`.{}", path_argument(name), relative_hint(name));
    return fmt::format(
        "Load the module or activate the environment that has {0}, in the job script and before this command. "
        "`command -v {0}` there shows whether the job finds it.",
        path_argument(name));
}

std::string install_the_package(const std::string& line) {
    const TextMap packages{{"Bio", "biopython"},           {"PIL", "pillow"},           {"bs4", "beautifulsoup4"},
                           {"cv2", "opencv-python"},       {"dotenv", "python-dotenv"}, {"hydra", "hydra-core"},
                           {"skimage", "scikit-image"},    {"sklearn", "scikit-learn"}, {"yaml", "pyyaml"},
                           {"pkg_resources", "setuptools"}};
    const std::string module = missing_module_in(line);
    const std::string top = module.substr(0, module.find('.'));
    if (!is_identifier(top)) return "";
    if (top != module) {
        return fmt::format(
            "If {0} is installed, this version of it has no {1}. Check that the job activates the right environment, "
            "and install the version of {0} that the program was written for.",
            top, module);
    }
    const std::string command = contains(Strings{"torch", "jax", "tensorflow"}, top)
                                    ? "`gpuenv suggest " + top + "` prints the command"
                                    : fmt::format("the command is usually `python -m pip install {}`",
                                                  packages.contains(top) ? packages.at(top) : top);
    return fmt::format(
        "In the job script, activate the environment that has {}. If you must install it there, {}. If it is your own "
        "code, add its parent directory to PYTHONPATH.",
        top, command);
}

std::string explain_the_status(const std::string& line) {
    const auto has_status = [&](std::string_view status) {
        return has_any(std::array{"code ", "code: ", "status "},
                       [&](const char* marker) { return number_after(line, marker) == status; });
    };
    if (has_status("127"))
        return "Status 127 means that a command, a script or a shared library was not found. Check the command's path, "
               "and that the job script loads its module or environment first.";
    if (has_status("126"))
        return "Status 126 means that a file could not be run. Check that it is a program or a script, and make it "
               "executable with `chmod +x`.";
    return "";
}

std::string ask_for_time(const Forecast& forecast) {
    const auto hours_and_minutes = [](std::int64_t minutes) {
        return fmt::format("{}:{:02}:00", minutes / 60, minutes % 60);
    };
    // A fifth more, for the start and for slower nodes.
    const std::int64_t minutes = forecast.seconds * 6 / 5 / 60 + 1;
    const std::int64_t unit = minutes > 180 ? 60 : 10;
    return fmt::format(
        "The progress bar stopped at {}{} of {}, and all of that work needs about {}. Ask for --time={}, and add the "
        "time for the job's other work. If the partition does not allow that, save checkpoints and continue in a new "
        "job.",
        forecast.counts_epochs ? "round " : "", forecast.done, forecast.total,
        hours_and_minutes((forecast.seconds + 59) / 60), hours_and_minutes((minutes + unit - 1) / unit * unit));
}

}  // namespace

std::string next_step(const Sign& sign, const std::optional<Forecast>& forecast) {
    using Advice = std::string (*)(const std::string&);
    constexpr std::array<std::pair<std::string_view, Advice>, 7> advisers{{
        {"missing-file", find_the_file},
        {"missing-directory", make_the_directory},
        {"not-executable", allow_the_file},
        {"command-not-found", find_the_command},
        {"python-package", install_the_package},
        {"failed", explain_the_status},
        {"unknown-error", explain_the_status},
    }};
    const std::string_view id = sign.problem->id;
    if (id == "time-limit" && forecast) return ask_for_time(*forecast);
    const auto* adviser = find_first(advisers, [&](const auto& entry) { return entry.first == id; });
    const std::string step = adviser == nullptr ? "" : adviser->second(sign.line);
    return step.empty() ? std::string(sign.problem->fix) : step;
}

}  // namespace gpuenv::explain
