#include "profile/python/python_install.hpp"

#include <fmt/format.h>

#include "env/environment.hpp"

namespace gpuenv {
namespace {

using Owner = PackageDirectory::Owner;

TextMap read_venv_settings(const Path& prefix) {
    TextMap settings;
    for (const std::string& line : split(read_if_possible(prefix / "pyvenv.cfg"), '\n')) {
        const std::size_t equals = line.find('=');
        if (equals != std::string::npos)
            settings[std::string(trimmed(line.substr(0, equals)))] = trimmed(line.substr(equals + 1));
    }
    return settings;
}

bool is_prefix(const Path& directory) {
    return is_file(directory / "pyvenv.cfg") || is_dir(directory / "conda-meta") ||
           !matching_entries(directory / "lib", "python3.*").empty() ||
           !matching_entries(directory / "lib64", "python3.*").empty();
}

std::string release_of(const Path& program, const Path& prefix) {
    std::string named(number_after(resolved(program).filename().native(), "python"));
    // conda also has a link named python3.1, which sorts first.
    const auto directories = matching_entries(prefix / "lib", "python3.*");
    const bool is_named_there = has_any(directories, [&](const Path& directory) {
        return directory.filename().native().starts_with("python" + named);
    });
    if (directories.empty() || (mentions(named, ".") && is_named_there)) return named;
    return std::string(number_after(directories.back().filename().native(), "python"));
}

void add_site_directory(const Path& directory, Owner owner, PythonInstall& python) {
    const auto add = [&](const Path& path) {
        const auto is_same = [&](const PackageDirectory& known) { return same_file(known.path, path); };
        const bool is_new = is_dir(path) && !has_any(python.directories, is_same);
        if (is_new) python.directories.push_back({path, owner});
        return is_new;
    };
    if (!add(directory) || owner == Owner::python_path) return;
    for (const Path& file : matching_entries(directory, "*.pth")) {
        for (const std::string& line : split(read_if_possible(file), '\n')) {
            if (!trimmed(line).empty() && !line.starts_with('#') && !line.starts_with("import"))
                add(directory / trimmed(line));
        }
    }
}

void add_prefix(const Path& prefix, Owner owner, PythonInstall& python) {
    for (const Path& root : {prefix == "/usr" ? Path("/usr/local") : prefix, prefix}) {
        for (const std::string& version : {python.release, python.release + "t", std::string("3")}) {
            for (const char* place :
                 {"lib/python{}/site-packages", "lib64/python{}/site-packages", "lib/python{}/dist-packages"}) {
                add_site_directory(root / fmt::format(fmt::runtime(place), version), owner, python);
            }
        }
    }
}

}  // namespace

std::string kind_name(PythonKind kind) {
    return Strings{"system", "venv", "uv", "conda"}.at(static_cast<std::size_t>(kind));
}

std::optional<Path> PythonInstall::directory_with(const std::string& package) const {
    // What an uninstall leaves behind has no __init__.py, and loses to a real package anywhere on the path.
    for (const bool needs_init : {true, false}) {
        for (const PackageDirectory& directory : directories) {
            const Path path = directory.path / package;
            if (needs_init ? is_file(path / "__init__.py") : !matching_entries(path, "[!_]*").empty())
                return directory.path;
        }
    }
    return std::nullopt;
}

std::optional<Path> python_in_prefix(Path program) {
    std::error_code error;
    for (int links = 0; links < 40 && !is_prefix(program.parent_path().parent_path()); ++links) {
        const Path target = std::filesystem::read_symlink(program, error);
        if (error) return std::nullopt;
        program = resolved((program.parent_path() / target).parent_path()) / target.filename();
    }
    return program;
}

PythonInstall python_install_at(const Path& program, const Environment& environment) {
    PythonInstall python;
    python.program = program;
    const Path bin = python.program.parent_path();
    python.prefix = (same_file(bin, "/usr/bin") ? "/usr/bin" : bin).parent_path();
    python.release = release_of(python.program, python.prefix);
    const TextMap venv = read_venv_settings(python.prefix);
    const bool is_venv = is_file(python.prefix / "pyvenv.cfg");
    python.kind = is_dir(python.prefix / "conda-meta") ? PythonKind::conda : PythonKind::system;
    if (is_venv) python.kind = venv.contains("uv") ? PythonKind::uv : PythonKind::venv;
    python.base_program =
        is_venv && !is_link(python.program) ? Path(text_of(venv, "home")) / "python3" : python.program;
    const Path above = python.prefix.parent_path();
    if (python.prefix.filename() == ".venv" && is_file(above / "uv.lock")) python.project = above;
    if (python.kind == PythonKind::conda && above.native().ends_with("/.pixi/envs"))
        python.project = above.parent_path().parent_path();

    for (const std::string& entry : entries_of(environment, "PYTHONPATH"))
        add_site_directory(entry, Owner::python_path, python);
    if (is_venv) add_prefix(python.prefix, Owner::environment, python);
    if (is_venv && lowercase(text_of(venv, "include-system-site-packages")) != "true") return python;
    const Path user_base = lookup(environment, "PYTHONUSERBASE").value_or(text_of(environment, "HOME") + "/.local");
    if (text_of(environment, "PYTHONNOUSERSITE").empty()) {
        add_site_directory(user_base / ("lib/python" + python.release) / "site-packages", Owner::user, python);
    }
    add_prefix(is_venv ? tidy(text_of(venv, "home")).parent_path() : python.prefix, Owner::environment, python);
    return python;
}

}  // namespace gpuenv
