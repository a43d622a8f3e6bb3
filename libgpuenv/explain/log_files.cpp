#include "explain/log_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "base/error.hpp"
#include "base/files.hpp"
#include "explain/log_reader.hpp"
#include "explain/log_text.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> words_for_streams{{{"out", "err"},
                                                                                          {"stdout", "stderr"},
                                                                                          {"output", "error"},
                                                                                          {"outputs", "errors"},
                                                                                          {"outs", "errs"},
                                                                                          {"OUT", "ERR"},
                                                                                          {"out", "error"},
                                                                                          {"output", "err"}}};

void read_log(const std::string& file, LogReader& reader) {
    if (file == "-") return reader.read(STDIN_FILENO, "standard input");
    const Descriptor log(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!log) refuse("cannot read {}: {}", file, errno_text());
    reader.read(log.get(), file);
}

/// `text` with its last `from` replaced, unless that is a part of a longer word. Unchanged if there is none.
std::string with_word_replaced(std::string text, std::string_view from, std::string_view to) {
    const auto is_letter = [&](std::size_t at) {
        return at < text.size() && (text[at] | ' ') >= 'a' && (text[at] | ' ') <= 'z';
    };
    for (std::size_t at = text.size(); at > 0 && (at = text.rfind(from, at - 1)) != std::string::npos;) {
        if (!is_letter(at - 1) && !is_letter(at + from.size())) return text.replace(at, from.size(), to);
    }
    return text;
}

/// The names that the other stream's file may have: x.err for x.out or x.log, and x.e12 for x.o12.
Strings other_names(const Path& file, bool wants_errors) {
    Strings names{file.filename()};
    for (auto [from, to] : words_for_streams) {
        if (!wants_errors) std::swap(from, to);
        // A name may have two such words, as output_12.out has.
        for (const std::string& name : Strings(names)) push_unique(names, with_word_replaced(name, from, to));
    }
    const std::string extension = file.extension();
    const std::string stem = file.stem();
    const std::string_view letter = wants_errors ? ".o" : ".e";
    if (extension == letter || (extension.starts_with(letter) && parse_long_number(extension.substr(2))))
        names.push_back(stem + (wants_errors ? ".e" : ".o") + extension.substr(2));
    if (extension == (wants_errors ? ".log" : ".err")) names.push_back(stem + (wants_errors ? ".err" : ".log"));
    return names;
}

bool is_text_log(const Path& file) try {
    std::string start(4096, '\0');
    std::ifstream stream;
    if (is_file(file)) stream.open(file);
    if (!stream.is_open()) return false;
    require_log(file);
    start.resize(stream.read(start.data(), std::ssize(start)).gcount());
    return !is_binary(start);
} catch (const Error&) {
    return false;
}

/// The files that could hold the job's other stream, beside `file` or as err/x.log is beside out/x.log.
Strings other_streams(const Path& file, bool wants_errors) {
    const std::string extension = file.extension();
    if (extension == (wants_errors ? ".err" : ".out")) return {};
    const Path twin = Path(file).replace_extension(wants_errors ? ".err" : ".out");
    if (extension == (wants_errors ? ".out" : ".err") && is_text_log(twin)) return {twin};

    std::vector<Path> directories{file.parent_path()};
    for (auto [from, to] : words_for_streams) {
        if (!wants_errors) std::swap(from, to);
        if (file.parent_path().filename() == from) directories.push_back(file.parent_path().replace_filename(to));
    }
    Strings found;
    for (const std::string& name : other_names(file, wants_errors)) {
        for (const Path& directory : directories) {
            const Path other = directory / name;
            if (is_text_log(other) && !same_file(other, file)) push_unique(found, other.native());
        }
    }
    return found;
}

/// A file's name, split into the stream that it names and the words that name its job.
struct NameParts {
    bool names_errors = false;
    bool names_output = false;
    Strings job;
};

NameParts parts_of(const Path& file) {
    NameParts parts{.names_output = file.extension() == ".log", .job = {}};
    for (const std::string& word : words(file.filename().native(), "._-")) {
        const bool is_output = has_any(words_for_streams, [&](const auto& pair) { return pair.first == word; });
        const bool is_errors = has_any(words_for_streams, [&](const auto& pair) { return pair.second == word; });
        parts.names_output = parts.names_output || is_output;
        parts.names_errors = parts.names_errors || is_errors;
        if (!is_output && !is_errors && word != "log" && word != "txt") parts.job.push_back(word);
    }
    parts.names_output = parts.names_output && !parts.names_errors;
    return parts;
}

/// People name the two files freely, as in run_output.txt and run_error_log.txt.
Strings freely_named_streams(const Path& file) {
    const NameParts own = parts_of(file);
    Strings found;
    if (own.job.empty() || !(own.names_output || own.names_errors)) return found;
    std::error_code error;
    std::filesystem::directory_iterator entry(file.has_parent_path() ? file.parent_path() : ".", error);
    for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
        const Path other = file.parent_path() / entry->path().filename();
        if (!mentions(other.filename().native(), own.job.back())) continue;
        const NameParts parts = parts_of(other);
        const bool is_other_stream = own.names_errors ? parts.names_output : parts.names_errors;
        if (is_other_stream && parts.job == own.job && is_text_log(other) && !same_file(other, file))
            found.push_back(other);
    }
    return found;
}

}  // namespace

Strings logs_named_by(const std::string& file) {
    if (file == "-") return {file};
    require_log(file);
    Strings errors = other_streams(file, true);
    Strings outputs = other_streams(file, false);
    if (errors.empty() && outputs.empty())
        (parts_of(file).names_errors ? outputs : errors) = freely_named_streams(file);
    if (errors.size() + outputs.size() != 1) return {file};
    return errors.empty() ? Strings{outputs.front(), file} : Strings{file, errors.front()};
}

Evidence read_logs(const Strings& files) {
    LogReader reader;
    for (const std::string& file : files) read_log(file, reader);
    return reader.evidence();
}

}  // namespace gpuenv::explain
