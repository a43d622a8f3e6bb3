#pragma once

#include "explain/evidence.hpp"
#include "explain/pattern_set.hpp"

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
        frame,
        handled,
        ignored,
        restart,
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
        std::size_t signs = 0;  ///< Its rule's place in `signs_`.
    };

    struct Traceback {
        Speaker speaker;
        std::uint64_t until_line = 0;
        std::size_t signs = 0;

        [[nodiscard]] bool goes_on_in(std::string_view line, std::uint64_t number) const;
    };

    static Strings list_patterns(std::vector<Meaning>& meanings);
    void take_piece(std::string_view piece);
    void take_line(std::string_view line);
    void note_context(Context context, const MatchedLine& line);
    bool count_if_repeated(std::size_t pattern, std::string_view line);
    void note_sign(std::size_t pattern, const MatchedLine& line);
    void watch_next_lines();
    void note_nodes_of_tasks(std::string_view line);

    std::vector<Meaning> meanings_;  ///< For each pattern.
    PatternSet patterns_;
    std::vector<PatternSet::Match> matches_;

    Evidence evidence_;
    std::vector<std::vector<Sign>> signs_;
    std::uint64_t signs_seen_ = 0;
    std::size_t tasks_noted_ = 0;
    std::map<int, std::string> node_of_task_;
    std::map<int, std::string> node_of_rank_;
    std::string last_host_;
    std::string nccl_node_;
    std::string package_frame_;

    // Of the file that is being read.
    std::string file_;
    std::uint64_t line_number_ = 1;
    bool is_within_line_ = false;
    std::string frame_;
    std::uint64_t frame_line_ = 0;
    std::string tail_;
    Traceback last_exception_;
    Traceback ignored_;
    // After a sign, every line is looked at for a while, to see whether the job goes on.
    std::uint64_t lines_to_watch_ = 0;
    std::uint64_t progress_to_watch_for_ = 0;
};

}  // namespace gpuenv::explain
