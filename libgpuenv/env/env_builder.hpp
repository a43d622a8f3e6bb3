#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "env/environment.hpp"

namespace gpuenv {

/// Something that the user should know about a profile, and that does not stop the job.
struct Notice {
    enum class Kind {
        about_job,   ///< Every node would say the same.
        about_node,  ///< Another node may not have this trouble.
        deprecation,
        lacks_software,  ///< Outside a job, some of it cannot be found.
        module_output,   ///< A line that the module system printed.
        not_carried,     ///< It is for `show` and `validate`, and too much to tell each job.
    };

    Kind kind;
    std::string text;
};

using Notices = std::vector<Notice>;

/// What this node of `job` tells the user. The first node speaks for the job, and each node for itself.
Strings lines_to_tell(const Notices& notices, const Environment& job);

/// `text` after the name of the job's node, if it is on one.
std::string from_node(const std::string& text, const Environment& job);

/// The environment that a profile is building, and the rule behind each change.
class EnvBuilder {
public:
    explicit EnvBuilder(const Environment& job) : job_(job), now_(job) {}

    /// What the job had before the profile.
    [[nodiscard]] const Environment& job() const { return job_; }
    [[nodiscard]] const Environment& now() const { return now_; }
    [[nodiscard]] const std::map<std::string, Strings>& origins() const { return origins_; }
    [[nodiscard]] const Notices& notices() const { return notices_; }
    [[nodiscard]] const Strings& required_files() const { return required_files_; }
    [[nodiscard]] const Strings& overridable() const { return overridable_; }

    /// Names the rule that the following changes come from.
    void set_origin(std::string origin) { origin_ = std::move(origin); }
    [[nodiscard]] const std::string& origin() const { return origin_; }

    void set(const std::string& name, const Value& value);
    /// A value that the job is free to replace.
    void set_overridable(const std::string& name, const std::string& value);
    void apply(const Patch& patch, const Notices& notices = {});

    // For variables that are lists with colons. `prepend` moves an entry that is there already.
    [[nodiscard]] Strings entries(const std::string& name) const;
    void prepend(const std::string& name, const std::string& entry);
    void append(const std::string& name, const std::string& entry);
    void remove(const std::string& name, const std::string& entry);

    void notice(Notice::Kind kind, std::string text) { notices_.push_back({kind, std::move(text)}); }
    /// A file that the profile cannot do without, on whichever node a later step runs.
    void require(const Path& file) { required_files_.push_back(file); }

private:
    Environment job_;
    Environment now_;
    std::string origin_;
    std::map<std::string, Strings> origins_;
    Notices notices_;
    Strings required_files_;
    Strings overridable_;
};

}  // namespace gpuenv
