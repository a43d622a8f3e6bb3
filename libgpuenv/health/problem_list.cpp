#include "health/problem_list.hpp"

#include "health/report_formats.hpp"
#include "slurm/hostlist.hpp"

namespace gpuenv::health {

bool is_problem(const Result& result, const Report& report) {
    if (result.status >= Status::warned || result.could_not_run()) return true;
    // Without a GPU, or on a shared one, these say why the verdict is `unchecked`.
    return result.status == Status::skipped && contains(Strings{"driver", "present", "context"}, result.check) &&
           report.verdict() == Exit::unchecked;
}

void ProblemList::add(const Result& result, const Report& report, const std::string& node) {
    if (!is_problem(result, report)) return;
    // One cause often stops many checks.
    const Check* check = result.status == Status::skipped ? nullptr : find_check(result.check);
    Line& line =
        lines_.try_emplace({-static_cast<int>(result.status), check, result.message}, Line{result}).first->second;
    push_unique(line.checks, result.check);
    if (!node.empty() && (line.nodes.empty() || line.nodes.back() != node)) line.nodes.push_back(node);
    const std::string start = node.empty() ? "" : node + " ";
    if (const Gpu* gpu = report.find_gpu(result.subject.gpu)) line.subjects.insert(start + gpu->title());
    if (!result.subject.port.empty()) line.subjects.insert(start + "port " + result.subject.port);
}

std::string ProblemList::text() const {
    constexpr std::size_t most_subjects = 4;
    std::string text;
    for (const auto& [key, line] : lines_) {
        std::string where = compress_hostlist(line.nodes);
        if (!line.nodes.empty() && line.subjects.size() > most_subjects) {
            where += fmt::format(", {} times", line.subjects.size());
        } else if (!line.subjects.empty()) {
            where = join({line.subjects.begin(), line.subjects.end()}, ", ");
        }
        text += check_line(line.first, where.empty() ? line.first.message : where + ": " + line.first.message);
        if (line.checks.size() > 1)
            text += fmt::format("  {:26} also: {}\n", "", join({line.checks.begin() + 1, line.checks.end()}, ", "));
    }
    return text.empty() ? "" : "Problems\n" + text;
}

}  // namespace gpuenv::health
