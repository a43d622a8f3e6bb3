#pragma once

#include "config/config.hpp"
#include "record/record.hpp"

namespace gpuenv {

/// Keeps the values in a project's `env` out of the home. No name tells a secret from a setting, so none is stored. A
/// digest takes each one's place, and still shows that two jobs differ.
class HiddenValues {
public:
    /// `job` has the project's settings, if its profile is one.
    explicit HiddenValues(const Environment& job);

    /// Takes them out of the record's saved profile and project.
    void hide_settings(JobRecord& record) const;
    /// Takes out the variables that may hold one, or a URL with its password. Returns their digests.
    TextMap hide_variables(TextMap& variables) const;
    /// For a step that does not have its job's project, and so cannot tell where those values have gone.
    static void hide_all_variables(Program& program);

private:
    std::vector<EnvRule> rules_;
};

}  // namespace gpuenv
