#include "record/step_writer.hpp"

#include <unistd.h>

#include <ctime>
#include <future>
#include <thread>

#include "base/time.hpp"
#include "env/variables.h"
#include "record/hidden_values.hpp"
#include "record/job_start.hpp"
#include "record/observation.hpp"
#include "record/programs.hpp"
#include "record/store.hpp"

namespace gpuenv {
namespace {

/// Listing the directory takes too long for every launch.
constexpr int jobs_per_pruning = 17;
constexpr std::size_t images_limit = 8;
/// How long after a step's start its first node may still be writing the record, in seconds.
constexpr int first_nodes_head_start = 2;

/// For work on the software's files and the driver's. If only those hang, the rest is still worth keeping. The thread
/// may be left behind, so `work` must own what it uses.
template <typename Work>
auto unless_slow(Work work) -> std::optional<decltype(work())> try {
    std::packaged_task<decltype(work())()> task([work = std::move(work)] {
        const FileMemory files;
        return work();
    });
    auto result = task.get_future();
    std::thread(std::move(task)).detach();
    return result.wait_for(Seconds(1)) == std::future_status::ready ? std::optional(result.get()) : std::nullopt;
} catch (const std::exception&) {
    return std::nullopt;
}

/// What a step has to add when it ends.
class StepResult {
public:
    StepResult(const StepMemory& memory, const StepDraft& draft, bool may_read_files)
        : draft_(draft), end_(memory.end().value()), seen_(read_notes(memory.all_notes())) {
        if (seen_.programs.empty()) return;
        const auto with_files = [noted = seen_.programs, home = text_of(draft.environment, "HOME")] {
            std::vector<Program> programs;
            programs.reserve(noted.size());
            for (const NotedProgram& one : noted) programs.push_back(program_with_files(one, home));
            return programs;
        };
        if (may_read_files) programs_ = unless_slow(with_files).value_or(programs_);
        if (programs_.empty())
            std::ranges::transform(seen_.programs, std::back_inserter(programs_), program_from_notes);
        const HiddenValues hidden(draft.environment);
        for (Program& program : programs_) program.hidden_variables = hidden.hide_variables(program.variables);
    }

    void add_to(JobRecord& record) const {
        for (Program program : programs_) {
            if (!record.left_out.empty() && text_of(draft_.environment, profile_variable) != record.profile)
                HiddenValues::hide_all_variables(program);
            add_program(program, record);
        }
        for (const std::string& image : seen_.images) {
            if (!contains(record.images, image) && record.images.size() < images_limit) record.images.push_back(image);
        }
        record.is_watched = record.is_watched || !programs_.empty();
        record.has_all_programs = record.has_all_programs && seen_.is_whole;
        if (!draft_.is_whole_job) return;
        // As in Slurm, the job's status is the worst of its tasks.
        record.end = worse_of(record.end, end_);
        if (draft_.is_first_node) record.end.time = end_.time;
        if (draft_.is_first_node) record.is_open = false;
    }

private:
    const StepDraft& draft_;
    JobEnd end_;
    Observation seen_;
    std::vector<Program> programs_;
};

/// Whether `stored` is of the run that this step belongs to. A job is requeued, and its id comes round again.
bool is_same_run(const JobRecord& stored, const StepMemory& memory) {
    return stored.is_open || stored.end.time >= memory.start_time();
}

bool is_started(const JobRecord& own, const StepDraft& draft, const StepMemory& memory) {
    if (draft.part == StepDraft::Part::starts) return false;
    // An array's script has started its task's record, which a sibling's may have replaced.
    return !own.array_job.empty() || RecordStore(draft.environment).update(own, [&](const JobRecord& stored) {
        // That of an earlier salloc is still open, and has no output.
        return is_same_run(stored, memory) && (draft.part != StepDraft::Part::is_first || !stored.output.empty());
    });
}

bool start_record(JobRecord record, const StepDraft& draft, StepMemory& memory,
                  const std::function<void()>& wait_for_end) {
    const RecordStore store(draft.environment);
    record.details = unless_slow([draft] {
                         // The command and a project's Python are found from there.
                         if (chdir(draft.directory.c_str()) != 0) return read_details(draft.environment, {});
                         return read_details(draft.environment, draft.command);
                     }).value_or(JobDetails());
    encode_job(record);  // The first time takes a new process far longer, and srun will wait for the second.
    wait_for_end();
    const bool has_ended = memory.end().has_value();
    if (has_ended) StepResult(memory, draft, record.details.is_known).add_to(record);
    store.write(record);
    memory.mark_record_started();
    if (!record.array_job.empty()) store.list_task(record, !draft.environment.contains("SLURM_RESTART_COUNT"));
    if (parse_number(record.job).value_or(0) % jobs_per_pruning == 0) store.prune();
    return has_ended;
}

void add_result(JobRecord own, const StepDraft& draft, const StepMemory& memory) {
    const RecordStore store(draft.environment);
    const StepResult result(memory, draft, true);
    const auto add = [&](JobRecord& stored) {
        if (is_same_run(stored, memory)) result.add_to(stored);
        return is_same_run(stored, memory);
    };
    const bool may_be_early = draft.part != StepDraft::Part::adds && !draft.is_first_node;
    while (!store.update(own, add) && may_be_early &&
           std::time(nullptr) <= memory.start_time() + first_nodes_head_start)
        std::this_thread::sleep_for(Seconds(0.02));
    if (own.array_job.empty() || !draft.is_whole_job) return;
    own.end = memory.end().value();
    store.list_task(own, false);
}

}  // namespace

bool write_for_step(StepMemory& memory, const std::function<void()>& wait_for_end) {
    const bool had_ended = memory.end().has_value();
    const std::optional<StepDraft> draft = memory.draft();
    if (!draft) return had_ended;
    JobRecord record = first_record(*draft, memory.start_time());
    if (draft->may_start_record() && !memory.has_started_record()) {
        if (!is_started(record, *draft, memory)) return start_record(std::move(record), *draft, memory, wait_for_end);
        memory.mark_record_started();
    }
    if (!memory.end()) return false;
    add_result(std::move(record), *draft, memory);
    return true;
}

}  // namespace gpuenv
