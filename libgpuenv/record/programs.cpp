#include "record/programs.hpp"

namespace gpuenv {
namespace {

constexpr std::size_t programs_limit = 16;

bool is_driver(const std::string& name) {
    return name.starts_with("libcuda.so");
}

auto importance(const Program& program) {
    return std::tuple(!is_monitor(program), has_loaded_driver(program), has_asked_for_driver(program),
                      !program.python.path.empty());
}

template <typename Range>
bool holds_all(const Range& whole, const Range& part) {
    return std::ranges::all_of(part, [&](const auto& entry) { return std::ranges::find(whole, entry) != whole.end(); });
}

/// As a trainer does for its launcher and its data loaders. Variables differ from rank to rank, so they do not count.
bool stands_for(const Program& one, const Program& other) {
    return one.path == other.path && one.modules == other.modules && holds_all(one.libraries, other.libraries) &&
           holds_all(one.not_loaded, other.not_loaded) && holds_all(one.packages, other.packages);
}

}  // namespace

bool has_loaded_driver(const Program& program) {
    return has_any(program.libraries, [](const LoadedLibrary& library) { return is_driver(library.name); });
}

bool has_asked_for_driver(const Program& program) {
    return has_loaded_driver(program) || has_any(program.not_loaded, is_driver);
}

bool is_monitor(const Program& program) {
    const auto is_nvml = [](const std::string& name) { return name.starts_with("libnvidia-ml."); };
    return starts_with_any(Path(program.path).filename().native(), std::array{"nvidia-", "gpuenv"}) ||
           (std::ranges::all_of(program.libraries, is_nvml, &LoadedLibrary::name) &&
            std::ranges::all_of(program.not_loaded, is_nvml));
}

const Program* main_program(const JobRecord& record) {
    const auto best = std::ranges::max_element(record.programs.rbegin(), record.programs.rend(), {}, importance);
    return best == record.programs.rend() || is_monitor(*best) ? nullptr : &*best;
}

void add_program(const Program& program, JobRecord& record) {
    std::vector<Program>& programs = record.programs;
    if (has_any(programs, [&](const Program& known) { return stands_for(known, program); })) return;
    std::erase_if(programs, [&](const Program& known) { return stands_for(program, known); });
    programs.push_back(program);
    // The rest of the room is for the images and the job's end.
    while (programs.size() > programs_limit ||
           (!programs.empty() && encode_job(record).size() > record_size_limit * 3 / 4)) {
        programs.erase(std::ranges::min_element(programs, {}, importance));
        record.has_all_programs = false;
    }
}

}  // namespace gpuenv
