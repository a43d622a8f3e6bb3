#pragma once

#include "explain/evidence.hpp"
#include "explain/pattern_set.hpp"
#include "explain/placement.hpp"
#include "explain/runs.hpp"

namespace gpuenv::explain {

/// Collects the evidence in one job's logs.
class LogReader {
public:
    LogReader();

    /// Reads to the end. Throws if that is not possible.
    void read(int descriptor, const std::string& name);
    [[nodiscard]] Evidence evidence() const;

private:
    /// A line that is no sign of a problem, but tells something about the others.
    enum class Context {
        none,
        heading,
        frame,
        handled,
        wrapped,
        ignored,
        advice,
        footer,
        completed,
        resumed,
        gpu_in_use,
        nccl_node,
        node_count,
        summary_host,
        summary_rank
    };

    struct Meaning {
        const Problem* problem = nullptr;
        const Rule* rule = nullptr;
        Context context = Context::none;
        std::size_t signs = 0;      ///< Its rule's place in `signs_`.
        std::ptrdiff_t length = 0;  ///< Of the pattern's own text.
    };

    /// The patterns of all rules. Building them takes longer than reading most logs, so all readers share one.
    struct Catalog {
        std::vector<Meaning> meanings;  ///< For each pattern.
        std::vector<std::size_t> exception_patterns;
        PatternSet patterns{list_patterns(meanings, exception_patterns)};
    };

    /// The lines that one process may still add to a message.
    struct Message {
        Speaker speaker;
        std::uint64_t until_line = 0;
        std::size_t signs = 0;

        [[nodiscard]] bool goes_on_in(std::string_view line, std::uint64_t number) const;
    };

    /// What a whole file holds.
    struct Output {
        std::string file;
        std::uint64_t lines = 0;
        bool ends_in_progress = false;
    };

    /// What is known of the file that is being read.
    struct File {
        std::string name{};
        std::uint64_t first_order = 0;  ///< Its signs come after this one.
        std::uint64_t line_number = 1;
        bool is_within_line = false;
        std::string end{};                 ///< Its last bytes so far.
        std::size_t bytes_after_sign = 0;  ///< Of those.
        Tracebacks tracebacks{};
        Message last_exception{};
        Message ignored{};
        std::size_t last_alarm = 0;  ///< Its place in `signs_`.
        // After a sign, every line is looked at for a while, to see whether the job goes on.
        std::uint64_t lines_to_watch = 0;
        std::uint64_t progress_to_watch_for = 0;
        Sequel output{};  ///< Counts the watched lines. Until the file ends, a sign holds the counts before it.
        std::uint64_t lines_at_sign = 0;
        std::uint64_t footer_line = 0;
        std::string repeated_line{};  ///< One that has come very often.
        std::size_t repeated_pattern = 0;
        Opening opening{};
        std::string job{};
        std::uint64_t order_of_job = 0;  ///< Of the last sign that named it.
        bool is_job_in_script = false;   ///< That sign came from its script, so the job had not ended yet.
        std::uint64_t order_of_restart = 0;
    };

    static Strings list_patterns(std::vector<Meaning>& meanings, std::vector<std::size_t>& exception_patterns);
    static const Catalog& shared_catalog();
    void take_piece(std::string_view piece);
    void take_line(std::string_view line);
    void take_output(std::string_view line);
    void forget_heading();
    void finish_file();
    void note_context(Context context, const MatchedLine& line);
    void note_chain(Context context, const MatchedLine& line);
    bool count_if_repeated(std::size_t pattern, std::string_view line);
    void note_sign(std::size_t pattern, const MatchedLine& line, const Traceback* traceback);
    [[nodiscard]] bool is_repeat(const Sign& sign, const Sign& earlier) const;
    void watch_next_lines();
    void note_job(std::string_view line, Role role);
    void note_restart();
    void forget_signs_until(std::uint64_t order);

    const Catalog* catalog_;
    std::vector<PatternSet::Match> matches_;
    Frames no_frames_;

    Evidence evidence_;
    std::vector<std::vector<Sign>> signs_;
    std::optional<Sign> state_;  ///< From a footer. It has no problem if the job has completed.
    std::uint64_t signs_seen_ = 0;
    std::vector<Output> outputs_;
    Placement placement_;
    std::string nccl_node_;
    File file_;
};

}  // namespace gpuenv::explain
