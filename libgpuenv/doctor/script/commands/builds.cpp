// Compilers and build tools, and the programs that they make.
#include <array>

#include "doctor/script/commands/commands.hpp"
#include "env/search_paths.hpp"
#include "profile/toolchain/toolkit.hpp"

namespace gpuenv::script {
namespace {

constexpr std::array build_tools{"nvcc",   "make", "cmake", "ninja",     "gcc",      "g++",   "cc",     "c++",
                                 "CC",     "ftn",  "clang", "clang++",   "gfortran", "mpicc", "mpicxx", "mpic++",
                                 "mpif90", "nvc",  "nvc++", "nvfortran", "hipcc",    "meson", "cargo"};
constexpr std::size_t builds_limit = 100;

/// The same text for the same file, also if its name has a part such as the job's id.
std::string file_key(const Reader& reader, const std::string& name) {
    Strings parts = split(
        name.starts_with(unknown_mark) ? name : reader.state.absolute(name).lexically_normal().native(), unknown_mark);
    for (std::size_t at = 1; at < parts.size(); at += 2) parts[at] = reader.source_of(unknown_mark + parts[at]);
    return join(parts, "");
}

NvccCall nvcc_call(Reader& reader, const Strings& words) {
    const State& state = reader.state;
    // An unknown word may be an option. A file's name starts with a directory or ends with its kind.
    const bool has_other_options =
        mentions(state.text("NVCC_PREPEND_FLAGS") + state.text("NVCC_APPEND_FLAGS"), "arch") ||
        has_any(words, [](auto& word) { return word.starts_with(unknown_mark) && word.ends_with(unknown_mark); });
    NvccCall call{.place = reader.place, .codes = has_other_options ? std::nullopt : codes_in(words)};
    const Location found = locate(reader, words.front());
    call.has_own_toolkit = !found.unknown.empty() || contains(words.front(), '/') ||
                           (found.path && found.path != find_program("nvcc", reader.job.environment));
    const auto toolkit = found.path ? find_toolkit(*found.path) : std::nullopt;
    if (toolkit)
        call.cuda =
            FileMemory::recall(toolkit->root, [&] { return toolkit_version(*toolkit, reader.job.environment); });
    return call;
}

}  // namespace

bool is_build_tool(const std::string& name) {
    return contains(build_tools, name);
}

void run_build_tool(Reader& reader, const std::string& name, const Strings& words) {
    bool has_cuda_source = false;
    for (const std::string& word : words) {
        if (!word.ends_with(".cu") || word.starts_with('-') || name == "make") continue;
        has_cuda_source = true;
        if (is_known(word)) require_script(reader, word);
    }
    if (name == "make") note_unseen_command(reader, "make");
    note_writer(reader);
    reader.state.history.last_builder = reader.place.text();

    const std::string output =
        file_key(reader, option_value(words, words.size(), {"-o", "--output-file"}).value_or("a.out"));
    if (reader.built.size() >= builds_limit || reader.manner != Manner::script) return;
    const auto [entry, is_first] = reader.built.try_emplace(output);
    // Several builds of one file may each serve another node.
    if (!is_first) entry->second.reset();
    if (is_first && name == "nvcc" && has_cuda_source) entry->second = reader.add_nvcc_call(nvcc_call(reader, words));
}

void note_use_of_build(Reader& reader, const std::string& name) {
    const auto found = contains(name, '/') ? reader.built.find(file_key(reader, name)) : reader.built.end();
    if (found != reader.built.end() && found->second && reader.guards == 0)
        reader.state.history.certain_runs.insert(*found->second);
}

}  // namespace gpuenv::script
