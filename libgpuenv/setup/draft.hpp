// `gpuenv validate FILE`: a file that is not in its place yet, and may have any name.
#pragma once

#include "config/config_reader.hpp"

namespace gpuenv::setup {

enum class DraftKind { config, drop_in, project };

struct Draft {
    ConfigText content;
    Path destination{};  ///< Empty if it is not known.
};

struct DraftCheck {
    DraftKind kind = DraftKind::config;
    Config config{};     ///< The site's, as it would be with the draft in place.
    Strings problems{};  ///< Those in the draft, and those that it causes elsewhere.
    Strings warnings{};
};

/// `site` has the installed config, and then its drop-ins. An error that they have already is only a warning, or no
/// draft could repair them.
DraftCheck check_draft(const Draft& draft, const std::vector<ConfigText>& site);

/// Reads them. The config counts as empty if it is not installed yet. Throws ConfigError if a file cannot be read.
DraftCheck check_draft_file(const Path& file, const Path& destination, const Path& site_config);

}  // namespace gpuenv::setup
