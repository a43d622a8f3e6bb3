#include "setup/prolog_scripts.hpp"

#include <regex>
#include <set>

#include "base/text.hpp"

namespace gpuenv::setup {
namespace {

constexpr std::size_t most_scripts = 200;
constexpr std::size_t longest_line = 1000;

/// Goes through a script line by line, and keeps what it can know of its variables.
class ScriptReader {
public:
    explicit ScriptReader(const Path& script)
        : variables_{{"0", script},
                     {"BASH_SOURCE", script},
                     {"gpuenv_here", script.parent_path()},
                     {"SLURM_SCRIPT_CONTEXT", "prolog_slurmd"}} {
        for (const std::string& line : split(read_if_possible(script), '\n')) read_line(line.substr(0, longest_line));
    }

    bool runs_gate = false;
    bool runs_plain_files = false;  ///< It has `. FILE` or `sh FILE`, which need no executable file.
    std::vector<Path> named;

private:
    /// An unknown variable becomes "$", so that its word is not taken for a path.
    [[nodiscard]] std::string expand(std::string line) const {
        static const std::regex own_directory(R"(\$\(dirname [^)]*(\$\{?0|BASH_SOURCE)[^)]*\)|\$\{0%/\*\})");
        static const std::regex variable(R"(\$(\w+)|\$\{(\w+)(?::?[-=]([^}]*))?\})");
        line = std::regex_replace(line, own_directory, "$${gpuenv_here}");
        std::string expanded;
        for (std::smatch found; std::regex_search(line, found, variable); line = found.suffix()) {
            const auto known = variables_.find(found.str(1) + found.str(2));
            expanded += found.prefix().str();
            expanded += known != variables_.end() ? known->second : found[3].matched ? found.str(3) : "$";
        }
        expanded += line;
        std::erase_if(expanded, [](char letter) { return letter == '"' || letter == '\''; });
        return expanded;
    }

    void read_line(const std::string& text) {
        Strings line = words(expand(text), ";&|()`,");
        line.erase(std::ranges::find_if(line, [](auto& word) { return word.starts_with('#'); }), line.end());
        const auto has = [&](const Strings& wanted) {
            return has_any(line, [&](const std::string& word) { return contains(wanted, Path(word).filename()); });
        };
        runs_gate = runs_gate || (has({"gpuenv"}) && has({"gate"}));
        runs_plain_files = runs_plain_files || has({".", "source", "sh", "bash"});
        const bool lists_files = has({"for", "run-parts", "find", "ls"});
        // Debian's passes over a name with a dot in it, such as 50-gpuenv.sh.
        const bool skips_dots = has({"run-parts"}) && !mentions(text, "--regex") && is_file("/etc/debian_version");
        std::string before;
        for (const std::string& word : line) {
            const std::size_t equals = word.find('=');
            if (equals != std::string::npos) {
                variables_[word.substr(0, equals)] = word.substr(equals + 1).substr(0, longest_line);
            } else if (before == "cd") {
                directory_ = word;
            } else if (before != "-d") {
                add_files(word.starts_with("./") || word.starts_with('*') ? directory_ / word : Path(word), lists_files,
                          skips_dots);
            }
            before = word;
        }
    }

    void add_files(const Path& path, bool lists_files, bool skips_dots) {
        if (!path.is_absolute() || mentions(path.native(), "$")) return;
        // Also where it is not installed.
        runs_gate = runs_gate || path.native().ends_with("/gpuenv/prolog");
        if (!is_dir(path)) {
            for (const Path& file : lists_files ? matching_paths(path) : std::vector{path}) named.push_back(file);
        } else if (lists_files || tidy(path).extension() == ".d") {
            for (const Path& file : matching_entries(path, "*")) {
                if (!skips_dots || !file.has_extension()) named.push_back(file);
            }
        }
    }

    TextMap variables_;
    Path directory_;
};

// NOLINTNEXTLINE(misc-no-recursion)
std::vector<Path> search_for_gate(const Path& script, std::set<Path>& seen) {
    if (seen.size() >= most_scripts || !seen.insert(resolved(script)).second) return {};
    if (resolved(script).native().ends_with("/gpuenv/prolog")) return {script};
    const ScriptReader reader(script);
    if (reader.runs_gate) return {script};
    for (const Path& file : reader.named) {
        if (!is_file(file) || !(is_program(file) || reader.runs_plain_files)) continue;
        if (mentions(read_if_possible(file), std::string_view("\0", 1))) continue;  // Not a script.
        if (std::vector<Path> way = search_for_gate(file, seen); !way.empty()) {
            way.insert(way.begin(), script);
            return way;
        }
    }
    return {};
}

}  // namespace

std::vector<Path> way_to_gate(const Path& prolog) {
    std::set<Path> seen;
    return search_for_gate(prolog, seen);
}

bool loses_status(std::string_view script) {
    static const std::regex loop(R"(^\s*(for|while)\s|\|\s*while\s)");
    static const std::regex ignores(R"((gpuenv|\$\{?\w+\}?"?\s*)[^;|]*\|\|\s*(true|:)\s*($|;))");
    static const std::regex keeps(R"(\$\?|\|\|\s*(\{|exit|\w+=)|exit\s+["$1-9]|(^#!\S+|\bset)\s+-\w*e|errexit)");
    const auto has = [&](const std::regex& pattern) {
        return has_any(split(script, '\n'), [&](const std::string& line) {
            return std::regex_search(line.substr(0, longest_line), pattern);
        });
    };
    return (has(loop) || has(ignores)) && !has(keeps);
}

}  // namespace gpuenv::setup
