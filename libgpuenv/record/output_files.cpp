#include "record/record.hpp"

#include <fmt/format.h>
#include <glob.h>

namespace gpuenv {
namespace {

/// Nothing if it is not known, or differs within the job.
std::optional<std::string> value_of_letter(char letter, const JobRecord& job, std::size_t width) {
    const TextMap numbers{
        {"j", job.job}, {"A", job.array_job.empty() ? job.job : job.array_job}, {"a", job.array_task}};
    const std::string number = text_of(numbers, std::string(1, letter));
    if (!number.empty()) return fmt::format("{:0>{}}", number, width);
    if (letter == 'x' && !job.name.empty()) return job.name;
    return letter == '%' ? std::optional<std::string>("%") : std::nullopt;
}

template <typename Escape>
std::string expanded_pattern(std::string_view pattern, const JobRecord& job, Escape escape) {
    constexpr int widest = 10;  // As in Slurm.
    std::string name;
    for (std::size_t mark = 0; (mark = pattern.find('%')) != std::string_view::npos;) {
        const std::size_t letter = pattern.find_first_not_of("0123456789", mark + 1);
        if (letter == std::string_view::npos) break;
        const int width = std::min(parse_number(pattern.substr(mark + 1, letter - mark - 1)).value_or(1), widest);
        // %J is the job's id, and then that of the step if there is one.
        const bool has_step = pattern[letter] == 'J';
        const auto value = value_of_letter(has_step ? 'j' : pattern[letter], job, std::max(width, 1));
        name += escape(pattern.substr(0, mark)) + escape(value.value_or("")) + (!value || has_step ? "*" : "");
        pattern.remove_prefix(letter + 1);
    }
    return name + escape(pattern);
}

std::string escaped_for_glob(std::string_view text) {
    std::string escaped;
    for (const char c : text) escaped += mentions("*?[\\", {&c, 1}) ? std::string{'\\', c} : std::string{c};
    return escaped;
}

}  // namespace

std::string output_name(const std::string& pattern, const JobRecord& job) {
    return expanded_pattern(pattern, job, [](std::string_view text) { return std::string(text); });
}

std::vector<Path> output_files(const JobRecord& job) {
    std::vector<Path> files;
    for (const std::string& pattern : job.output) {
        glob_t found{};
        glob(expanded_pattern(pattern, job, escaped_for_glob).c_str(), 0, nullptr, &found);
        for (std::size_t i = 0; i < found.gl_pathc; ++i) {
            const Path file = resolved(found.gl_pathv[i]);
            if (is_file(file) && !contains(files, file)) files.push_back(file);
        }
        globfree(&found);
    }
    return files;
}

}  // namespace gpuenv
