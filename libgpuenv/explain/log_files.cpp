#include "explain/log_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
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

/// A file's name, split into the stream that it names and the words that name its job.
struct NameParts {
    bool names_errors = false;
    bool names_output = false;
    Strings job;
    Strings numbers;  ///< Those of `job`.
};

/// Its runs of digits, and the words between them.
Strings pieces_of(std::string_view name) {
    const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
    std::string spaced;
    for (const char c : name) {
        if (!spaced.empty() && is_digit(spaced.back()) != is_digit(c)) spaced += ' ';
        spaced += c;
    }
    return words(spaced, "._-");
}

NameParts parts_of(const Path& file) {
    const Strings extension = pieces_of(file.extension().native());
    const std::string kind = extension.empty() ? "" : extension.front();
    NameParts parts{
        .names_errors = kind == "e", .names_output = kind == "log" || kind == "o", .job = {}, .numbers = {}};
    for (const std::string& piece : pieces_of(file.filename().native())) {
        const std::string word = lowercase(piece);
        const bool is_output = has_any(words_for_streams, [&](const auto& pair) { return pair.first == word; });
        const bool is_errors = has_any(words_for_streams, [&](const auto& pair) { return pair.second == word; });
        parts.names_output = parts.names_output || is_output;
        parts.names_errors = parts.names_errors || is_errors;
        if (!is_output && !is_errors && word != "log" && word != "logs" && word != "txt") parts.job.push_back(piece);
        if (parse_long_number(piece)) parts.numbers.push_back(piece);
    }
    parts.names_output = parts.names_output && !parts.names_errors;
    return parts;
}

/// The names in `directory` that contain `part`.
Strings names_in(const Path& directory, std::string_view part) {
    Strings names;
    std::error_code error;
    std::filesystem::directory_iterator entry(directory.empty() ? "." : directory, error);
    for (; !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
        const std::string_view path = entry->path().native();
        const std::string_view name = path.substr(path.rfind('/') + 1);
        if (mentions(name, part)) names.emplace_back(name);
    }
    return names;
}

/// The file's directory, and those beside it for the other stream, as slurm_err is beside slurm_out or errors beside
/// logs.
std::vector<Path> directories_for(const Path& file, bool wants_errors) {
    std::vector<Path> directories{file.parent_path()};
    std::error_code error;
    const Path own =
        (file.has_parent_path() ? file : std::filesystem::absolute(file, error)).lexically_normal().parent_path();
    const auto is_for = [](const Path& directory, bool errors) {
        const NameParts parts = parts_of(directory);
        if (errors) return parts.names_errors;
        return parts.names_output || (!parts.names_errors && directory.filename().native().starts_with("log"));
    };
    if (!is_for(own, !wants_errors)) return directories;
    const Strings job = parts_of(own).job;
    for (const std::string& name : names_in(own.parent_path(), job.empty() ? "" : job.back())) {
        if (is_for(name, wants_errors) && parts_of(name).job == job) directories.push_back(own.parent_path() / name);
    }
    return directories;
}

/// The files that could hold the job's other stream, by the usual names.
Strings other_streams(const Path& file, bool wants_errors) {
    const std::string extension = file.extension();
    if (extension == (wants_errors ? ".err" : ".out")) return {};
    const Path twin = Path(file).replace_extension(wants_errors ? ".err" : ".out");
    if (extension == (wants_errors ? ".out" : ".err") && is_text_log(twin)) return {twin};

    Strings found;
    for (const Path& directory : directories_for(file, wants_errors)) {
        for (const std::string& name : other_names(file, wants_errors)) {
            const Path other = directory / name;
            if (is_text_log(other) && !same_file(other, file)) push_unique(found, other.native());
        }
    }
    return found;
}

/// Names also hold dates, sizes and counts of steps, which different jobs share.
bool looks_like_job_id(const std::string& digits) {
    const bool is_date =
        digits.size() == 8 && digits.starts_with("20") && digits.substr(4, 2) <= "12" && digits.substr(6) <= "31";
    return digits.size() >= 5 && digits.size() <= 8 && !is_date && !digits.starts_with('0') &&
           !digits.ends_with("000") &&
           !std::has_single_bit(static_cast<std::uint64_t>(parse_long_number(digits).value_or(0)));
}

/// Whether two names have the job's id, and agree in their other numbers, such as the task of an array.
bool share_an_id(const NameParts& one, const NameParts& other) {
    const bool has_fewer = one.numbers.size() <= other.numbers.size();
    const Strings& few = (has_fewer ? one : other).numbers;
    const Strings& many = (has_fewer ? other : one).numbers;
    if (std::search(many.begin(), many.end(), few.begin(), few.end()) == many.end()) return false;
    // In a name such as err_418.txt, the number can be nothing else.
    const bool is_bare = one.job == one.numbers || other.job == other.numbers;
    return has_any(few, [&](const std::string& number) {
        return looks_like_job_id(number) || (is_bare && few == many && number.size() >= 3);
    });
}

/// A program may write its results, such as errors_123.csv, under the job's id too.
bool has_extension_of_a_log(const Path& file) {
    const Strings rest = parts_of(file.extension()).job;
    return rest.empty() || rest.front() == "o" || rest.front() == "e" || parse_long_number(rest.front());
}

/// People name the two files freely, as in run_output.txt and run_error_log.txt, or res_40312.out and err_40312.err.
Strings freely_named_streams(const Path& file) {
    const NameParts own = parts_of(file);
    if (!has_extension_of_a_log(file)) return {};
    const std::string* id = find_first(own.numbers, looks_like_job_id);
    const Strings& marks = own.numbers.empty() ? own.job : own.numbers;
    const std::string mark = id != nullptr ? *id : marks.empty() ? "" : marks.back();
    Strings by_words;
    Strings by_id;
    bool has_rival = false;
    for (const Path& directory : directories_for(file, !own.names_errors)) {
        for (const std::string& name : names_in(directory, mark)) {
            // Most names in a large directory have a number, and this spares taking them apart.
            if (own.numbers.empty() && name.find_first_of("0123456789") != std::string::npos) continue;
            const NameParts parts = parts_of(name);
            const bool has_same_words = parts.job == own.job;
            if (!has_same_words && !share_an_id(own, parts)) continue;
            const Path other = directory / name;
            if (!has_extension_of_a_log(other) || same_file(other, file)) continue;
            if (parts.names_errors == own.names_errors) {
                has_rival = has_rival || other.extension() == file.extension();
            } else if (is_text_log(other)) {
                const bool is_named = own.names_output || parts.names_output || !own.numbers.empty();
                if (is_named) (has_same_words && !own.job.empty() ? by_words : by_id).push_back(other);
            }
        }
    }
    // The other file may belong to the rival.
    return !by_words.empty() || has_rival ? by_words : by_id;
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
