#include "explain/runs.hpp"

#include "explain/line_facts.hpp"

namespace gpuenv::explain {
namespace {

constexpr std::size_t opening_bytes = 8192;
constexpr std::size_t opening_lines = 6;

/// A rule of dashes, a date or a step can come anywhere in a run.
bool is_distinctive(std::string_view line) {
    const auto letters = std::ranges::count_if(line, [](char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; });
    return letters >= 12 && !line.starts_with(' ') && !shows_progress(line) && !shows_bar(line);
}

}  // namespace

bool differ_only_in_numbers(std::string_view left, std::string_view right) {
    const auto skip_digits = [](const char* at, const char* end) {
        return std::find_if(at, end, [](char c) { return c < '0' || c > '9'; });
    };
    for (const char *one = left.begin(), *other = right.begin();;) {
        const auto difference = std::mismatch(one, left.end(), other, right.end());
        one = skip_digits(difference.first, left.end());
        other = skip_digits(difference.second, right.end());
        if (one == difference.first && other == difference.second) return one == left.end() && other == right.end();
    }
}

Opening::Opening(std::string_view start_of_file) {
    const std::string_view start = start_of_file.substr(0, opening_bytes);
    Strings lines = split(start.substr(0, std::min(start.find("Traceback (most"), start.find("rror: "))), '\n');
    if (!lines.empty()) lines.pop_back();  // It may be cut.
    for (std::string& line : lines) line.resize(std::min(line.size(), line.find('\r')));
    lines_read_ = std::min(lines.size(), opening_lines);
    for (std::size_t at = 0; at < lines_read_; ++at) {
        // What comes twice in one run, as each rank's greeting does, is no sign of a new one.
        const auto is_like = [&](const std::string& other) { return differ_only_in_numbers(lines[at], other); };
        if (is_distinctive(lines[at]) && std::ranges::count_if(lines, is_like) == 1) lines_.push_back(lines[at]);
    }
}

bool Opening::comes_again_in(std::string_view line, std::uint64_t number) const {
    return number > lines_read_ &&
           has_any(lines_, [&](const std::string& first) { return differ_only_in_numbers(first, line); });
}

std::string_view job_of_script_in(std::string_view line) {
    const std::size_t end = line.find("/slurm_script: ");
    if (end == std::string_view::npos) return "";
    std::string_view id = number_after(line.substr(std::min(line.rfind("/job", end), end)), "/job");
    while (id.starts_with('0')) id.remove_prefix(1);
    return id;
}

std::string_view job_named_in(std::string_view line) {
    for (const char* marker : {"*** JOB ", "*** STEP ", " StepId="}) {
        if (const std::string_view id = number_after(line, marker); !id.empty()) return id.substr(0, id.find('.'));
    }
    return job_of_script_in(line);
}

bool is_jobs_state(const MatchedLine& line) {
    const std::string label = join(words(lowercase(line.text.substr(0, line.start)), ":=|*#-_."), "");
    if (contains(Strings{"state", "jobstate", "finalstate", "jobendstate", "exitstate"}, label)) return true;
    // sacct's row for the job itself, and not for a step, has a plain id and an exit code such as 1:0.
    const Strings columns = words(line.text, "|");
    const auto is_exit_code = [](const std::string& word) {
        return word.size() <= 6 && differ_only_in_numbers(word, ":") && word.size() > 2;
    };
    return columns.size() > 2 && parse_long_number(columns[0].substr(0, columns[0].find('_'))) &&
           !mentions(columns[0], ".") && has_any(columns, is_exit_code);
}

}  // namespace gpuenv::explain
