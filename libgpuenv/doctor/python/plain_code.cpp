#include "doctor/python/plain_code.hpp"

#include <fmt/format.h>

#include "doctor/python/framework_use.hpp"

namespace gpuenv::doctor {

bool is_plain_module(const std::string& name) {
    static const Strings modules = words(
        "__future__ argparse base64 collections compileall configparser copy csv dataclasses datetime enum functools "
        "glob gzip hashlib http io itertools json logging math os pathlib platform pprint random re shutil site socket "
        "sqlite3 statistics string struct sys tarfile tempfile textwrap time tomllib typing urllib uuid xml zipfile");
    return contains(modules, name.substr(0, name.find('.')));
}

bool is_plain_code(const Path& file) {
    std::string code;
    for (const std::string& line : split(read_if_possible(file), '\n')) {
        for (const std::string& clause : split(line, ':')) {
            for (const std::string& part : split(clause, ';')) code += fmt::format("{}\n", trimmed(part));
        }
    }
    const Strings ways_out{"__import__", "exec", "eval(", "system(", "popen(", "spawn"};
    return !code.empty() && std::ranges::all_of(imports_in(code), is_plain_module) &&
           !has_any(ways_out, [&](const std::string& way) { return mentions(code, way); });
}

}  // namespace gpuenv::doctor
