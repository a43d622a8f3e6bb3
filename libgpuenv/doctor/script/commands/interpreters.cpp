// The programs that do a job's work, and the scripts that they are given.
#include <array>

#include "doctor/python/plain_code.hpp"
#include "doctor/python/wrappers.hpp"
#include "doctor/script/commands/commands.hpp"
#include "env/search_paths.hpp"
#include "profile/python/python_env.hpp"
#include "profile/python/python_install.hpp"

namespace gpuenv::script {
namespace {

/// Python's commands and modules that start a script of the user's.
constexpr std::array script_launchers{"torchrun",
                                      "accelerate",
                                      "deepspeed",
                                      "colossalai",
                                      "fabric",
                                      "torch.distributed.run",
                                      "torch.distributed.launch",
                                      "accelerate.commands.launch",
                                      "mpi4py",
                                      "cProfile",
                                      "paddle.distributed.launch"};

/// The first of these words that is no option and has the extension.
Value first_with_extension(const Strings& words, std::string_view extension) {
    const auto* found = find_first(words, [&](const std::string& word) {
        return lowercase(word).ends_with(extension) && !word.starts_with('-') &&
               word.find_first_of("= (") == std::string::npos;
    });
    return found == nullptr ? Value() : *found;
}

struct PythonCall {
    Value script{};
    std::string tool{};  ///< The module of -m, the name of the script, or "-c".
    Strings arguments{};
};

/// What Python's options -E, -I and -s do to the variables by which it searches.
void apply_python_options(const Strings& words, Environment& environment) {
    for (std::size_t at = 1; at < words.size() && words[at].starts_with('-'); ++at) {
        const std::string letters = words[at].substr(0, words[at].find_first_of("-cmWX", 1));
        if (letters.find_first_of("EI") != std::string::npos)
            std::erase_if(environment, [](const auto& variable) { return variable.first.starts_with("PYTHON"); });
        if (letters.find_first_of("sI") != std::string::npos) environment["PYTHONNOUSERSITE"] = "1";
    }
}

PythonCall read_python_call(const Strings& words) {
    for (std::size_t at = 1; at < words.size(); ++at) {
        const std::string& word = words[at];
        if (!word.starts_with('-')) return {word, Path(word).filename(), words_from(words, at + 1)};
        if (word.starts_with("--")) continue;
        if (word == "-" || word.ends_with('c') || word.starts_with("-c")) break;
        if (word.starts_with("-m") && word.size() > 2) return {std::nullopt, word.substr(2), words_from(words, at + 1)};
        if (word.ends_with('m') && at + 1 < words.size())
            return {std::nullopt, words[at + 1], words_from(words, at + 2)};
        if (word == "-W" || word == "-X") ++at;
    }
    return {std::nullopt, "-c"};
}

struct Doubt {
    std::string reason{};  ///< Empty if there is none.
    bool is_about_gpu_code = !reason.empty();
};

/// Why what doctor sees of the program may not be what the job gets.
Doubt doubt_about(Reader& reader, const Path& program, bool is_python) {
    const State& state = reader.state;
    if (state.is_in_doubt) return {"an earlier line was not followed"};
    for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "PYTHONHOME"}) {
        const std::string value = state.text(name);
        if (is_known(value) || (!is_python && name[0] == 'P')) continue;
        std::string reason = fmt::format("{} depends on {}", name, reader.source_of(value));
        reader.not_followed(reason);
        return {reason};
    }
    if (const Value place = is_python ? Value() : lookup(reader.replaced, program.lexically_normal().native())) {
        const std::string reason = fmt::format("the command in {} replaces it", *place);
        reader.not_followed(fmt::format("doctor has checked {} as it is now, but {}", program.native(), reason));
        return {reason};
    }
    const bool is_local = is_within(program, reader.job.directory) || is_within(program, state.directory) ||
                          reader.built.contains(program.lexically_normal());
    const std::string& change = is_python ? state.history.last_installer : is_local ? state.history.last_builder : "";
    if (change.empty()) return {};
    std::string reason =
        fmt::format("the command in {} {}", change, is_python ? "installs packages first" : "may build it anew");
    reader.not_followed(fmt::format("doctor has checked {} as it is now, but {}", program.native(), reason));
    return {reason, !is_python || state.history.may_have_new_framework};
}

/// Whether that Python could import the package from anywhere but the working directory.
bool may_be_installed(const State& state, const Path& program, const std::string& package) {
    const auto own = python_in_prefix(program);
    if (!own || !is_known(state.text("PYTHONPATH")) || !state.history.last_installer.empty()) return true;
    const InDirectory there(state.directory);
    const PythonInstall python = python_install_at(*own, known_part(state.exported()));
    return python.directory_with(package) || has_any(python.directories, [](const PackageDirectory& directory) {
               return !matching_entries(directory.path, "*editable*.py").empty();
           });
}

/// For `python -m a.b` after a `cd` that has left the directory with `a`.
void require_module_in_reach(Reader& reader, const Path& program, const std::string& module) {
    const State& state = reader.state;
    const std::string package = module.substr(0, module.find('/'));
    const std::array places{tidy(Path(state.directory)).parent_path(), reader.job.directory};
    const Path* home = find_first(places, [&](const Path& place) { return is_file(place / (module + ".py")); });
    if (home == nullptr || may_be_installed(state, program, package)) return;
    reader.report_missing(
        "missing-file",
        fmt::format("Python starts in {}, and does not find the package {} from there", state.directory, package),
        fmt::format("start it in {}, or add that directory to PYTHONPATH", home->native()));
}

/// For `python -m a.b`, where `a` is a directory here. Without __init__.py, an installed package would come first.
void require_own_module(Reader& reader, const Path& program, std::string module) {
    if (is_known(module) &&
        (contains(module, '/') || (module.ends_with(".py") && is_file(reader.state.absolute(module))))) {
        return reader.fail("missing-file",
                           fmt::format("`python -m` takes a module's name, and {} is a path", quote(module)),
                           "leave out -m, or write the name with dots and without .py");
    }
    std::ranges::replace(module, '.', '/');
    const Path path = reader.state.absolute(module);
    const Path top = reader.state.absolute(module.substr(0, module.find('/')));
    if (!is_known(path.native()) || path == top) return;
    if (!is_dir(top)) return require_module_in_reach(reader, program, module);
    if (is_dir(path) || !matching_paths(path.native() + ".*").empty()) return;
    if (is_file(top / "__init__.py") || !matching_entries(path.parent_path(), "*.py").empty())
        reader.report_missing("missing-file", fmt::format("the module {}.py does not exist", path.native()),
                              "correct the module's name",
                              is_file(top / "__init__.py") ? doctor::Severity::error : doctor::Severity::warning);
}

/// For code that is part of the command, or comes from its input.
bool may_write_files(const Strings& words) {
    constexpr std::array signs{"open(",      "write",    "save",    "dump", "mkdir", "makedirs", "shutil", "system(",
                               "subprocess", "download", "extract", ".to_", "touch", "rename",   "link"};
    return !has_any(words, [](const std::string& word) { return word.starts_with('-') && contains(word, 'c'); }) ||
           has_any(signs, [code = join(words, " ")](const char* sign) { return mentions(code, sign); });
}

/// Whether pip is given only the names of packages, and none that is likely to bring a framework with it.
bool installs_only_helpers(const Strings& arguments) {
    constexpr std::array plain_options{"install",        "-q",        "-qq",        "--quiet", "--user",
                                       "--no-cache-dir", "--no-deps", "--no-index", "-U",      "--upgrade"};
    constexpr std::array signs{"cu",     "gpu", "nvidia", "torch",  "jax",   "tensor",
                               "triton", "llm", "lang",   "former", "flash", "unsloth"};
    return !contains(arguments, "uninstall") && std::ranges::all_of(arguments, [&](const std::string& word) {
        const std::string name = lowercase(word.substr(0, word.find_first_of("=<>~")));
        return contains(plain_options, word) ||
               (is_identifier(join(words(name, "-"), "_")) && !name.starts_with('-') &&
                !has_any(signs, [&](const char* sign) { return mentions(name, sign); }));
    });
}

/// JAX's variable does not hold for the other frameworks.
bool hides_gpus(const Reader& reader, const Path& program, bool is_python) {
    const State& state = reader.state;
    const Value devices = state.value("CUDA_VISIBLE_DEVICES");
    if ((devices == "" || devices == "-1") &&
        (reader.job.is_to_be_submitted || devices != lookup(reader.job.environment, "CUDA_VISIBLE_DEVICES")))
        return true;
    return is_python && (state.text("JAX_PLATFORMS") == "cpu" || state.text("JAX_PLATFORM_NAME") == "cpu") &&
           !may_be_installed(state, program, "torch") && !may_be_installed(state, program, "tensorflow");
}

/// False if it does none of the job's work.
bool take_python_call(Reader& reader, const PythonCall& call, Start& start) {
    if (call.tool.starts_with("pip") && call.tool.find_first_not_of("0123456789.", 3) == std::string::npos) {
        const bool installs = contains(call.arguments, "install") || contains(call.arguments, "uninstall");
        History& history = reader.state.history;
        const bool keeps_framework = !history.may_have_new_framework && installs_only_helpers(call.arguments);
        installs ? note_installer(reader) : reader.state.print(reader.unknown_here("the output of pip"));
        if (keeps_framework) history.may_have_new_framework = false;
        return false;
    }
    if (call.tool == "venv" || call.tool == "virtualenv") {
        note_writer(reader);
        return false;
    }
    if (!call.script) require_own_module(reader, start.program, call.tool);
    if (!call.script && doctor::is_plain_module(call.tool)) start.inputs.clear();
    if (call.script) start.inputs = {require_script(reader, *call.script)};
    const Value script = contains(script_launchers, call.tool) ? first_with_extension(call.arguments, ".py") : Value();
    if (script) start.inputs = {require_script(reader, *script)};
    return true;
}

}  // namespace

Path require_script(Reader& reader, const std::string& name) {
    Path file = name.starts_with(unknown_mark) ? Path(name) : reader.state.absolute(name);
    if (!is_known(file.native())) {
        reader.not_followed("the script that it runs depends on " + reader.source_of(file.native()));
    } else if (is_present(file)) {
        return file;
    } else if (reader.will_exist(file)) {
        if (file.extension() == ".sh") reader.not_followed(file.native() + " is written by the job");
    } else {
        History& history = reader.state.history;
        const Temporarily writer(history.last_writer, reader.may_have_written(file) ? history.last_writer : "");
        Strings names;
        for (const Path& entry : matching_entries(file.parent_path(), ("*" + file.extension().native()).c_str()))
            names.push_back(entry.filename());
        const auto meant = nearest(file.filename().native(), names);
        reader.report_missing("missing-file", fmt::format("the file {} does not exist", file.native()),
                              meant && is_nearly(file.filename().native(), *meant)
                                  ? fmt::format("did you mean {}?", quote(*meant))
                                  : "correct the path, or submit the job from the directory that it is relative to");
    }
    return {};
}

void note_unseen_command(Reader& reader, const std::string& what) {
    const State& state = reader.state;
    if (reader.unseen || reader.manner != Manner::script || state.is_in_doubt) return;
    Environment environment = known_part(state.exported());
    const auto python = chosen_python_directory(environment) ? active_python(environment) : std::nullopt;
    reader.unseen = {.program = python.value_or(""),
                     .place = reader.place,
                     .environment = std::move(environment),
                     .doubt = fmt::format("doctor does not follow the commands that {} starts", what),
                     .may_change = state.history.may_have_new_framework};
}

void note_start(Reader& reader, const Path& program, const Strings& words) {
    State& state = reader.state;
    const std::string name = program.filename();
    const bool is_python = doctor::is_named_python(program);
    const bool is_r = name == "Rscript" || name == "R";
    const PythonCall call = is_python ? read_python_call(words) : PythonCall();
    Start start{.program = program, .is_question = call.tool == "-c" && !contains(words, "-")};
    state.status = Status::presumed;
    if (call.tool == "-c" && may_write_files(words)) note_writer(reader);
    if (is_python &&
        (!take_python_call(reader, call, start) || (start.is_question && !mentions(join(words, " "), "import")))) {
        if (start.is_question) state.print(reader.unknown_here("Python's output"));
        return reader.add_start({.kind = Start::Kind::set_up, .program = program});
    }
    for (const std::string& word : words) reader.check_slurms_variable(word);
    if (const Value script =
            is_r || name == "julia" ? first_with_extension(words_from(words, 1), is_r ? ".r" : ".jl") : Value())
        start.inputs = {require_script(reader, *script)};
    const Status status = state.status;
    start.is_system_tool = !is_python && !is_r && name != "julia" && is_system_program_directory(program.parent_path());
    if (reader.manner == Manner::script) let_profile_follow(reader);
    const Doubt doubt = start.is_system_tool ? Doubt() : doubt_about(reader, program, is_python);
    start.doubt = doubt.reason;
    start.may_change = doubt.is_about_gpu_code;
    start.hides_gpus = hides_gpus(reader, program, is_python);
    start.environment = known_part(state.exported());
    if (is_python) apply_python_options(words, start.environment);

    if (is_known(state.directory)) start.directory = state.directory;
    reader.add_start(std::move(start));
    // A line of code is nearly always a question, such as whether torch sees the GPU.
    call.tool == "-c" ? state.print(reader.unknown_here("Python's output")) : note_writer(reader);
    if (call.tool != "-c") state.history.background = reader.is_in_background ? reader.place.line : 0;
    if (call.tool == "setup.py") note_installer(reader);
    state.status = status;
}

}  // namespace gpuenv::script
