#include "setup/draft.hpp"

#include "base/child_process.hpp"
#include "base/file_work.hpp"
#include "config/config_files.hpp"
#include "config/json_tree.hpp"
#include "config/project_profile.hpp"

namespace gpuenv::setup {
namespace {

using ConfigTexts = std::vector<ConfigText>;

/// Empty if the text is not a JSON object.
Strings top_keys(const ConfigText& content) try {
    const JsonTree tree(content.text, content.file);
    Strings keys;
    for (const JsonNode* child = tree.root().first_child; child != nullptr; child = child->next)
        keys.emplace_back(child->key);
    return keys;
} catch (const Error&) {
    return {};
}

/// Nothing if it could be the config or a drop-in.
std::optional<DraftKind> known_kind(const Draft& draft, const ConfigText& installed) {
    const Path site_config = installed.file;
    const Path place = draft.destination.empty() ? Path(draft.content.file) : draft.destination;
    if (place == site_config) return DraftKind::config;
    if (place.parent_path().filename() == drop_in_directory(site_config).filename()) return DraftKind::drop_in;
    const Strings keys = top_keys(draft.content);
    if (contains(keys, "version")) return DraftKind::config;
    const auto is_sites = [](const std::string& key) {
        return has_any(Strings{"profiles", "partitions", "gate", "job_records"},
                       [&](const std::string& known) { return key == known || is_nearly(key, known); });
    };
    // Both can have these two.
    if (!has_any(keys, is_sites) && !except(keys, {"modules", "$schema"}).empty()) return DraftKind::project;
    if (!draft.destination.empty()) return DraftKind::config;
    // A new config would have kept its version.
    return contains(top_keys(installed), "version") ? std::optional(DraftKind::drop_in) : std::nullopt;
}

ConfigTexts with_draft(ConfigTexts site, const Draft& draft, DraftKind kind) {
    if (kind == DraftKind::config) {
        site.front() = draft.content;
        return site;
    }
    const Path name = (draft.destination.empty() ? Path(draft.content.file) : draft.destination).filename();
    const auto name_of = [](const ConfigText& text) { return Path(text.file).filename(); };
    // With a temporary name, it goes last.
    const bool is_named =
        !draft.destination.empty() || has_any(site, [&](auto& text) { return name_of(text) == name; });
    auto next =
        std::find_if(site.begin() + 1, site.end(), [&](auto& text) { return is_named && name_of(text) >= name; });
    if (next != site.end() && name_of(*next) == name) next = site.erase(next);
    site.insert(next, draft.content);
    return site;
}

DraftCheck check_as(DraftKind kind, const Draft& draft, ConfigTexts site) {
    DraftCheck check{kind};
    // An installed file that is not JSON would hide every other error.
    for (ConfigText& text : site) {
        try {
            parse_config({text});
        } catch (const ConfigError& error) {
            check.warnings.push_back(fmt::format("checked without an installed file: {}", error.what()));
            text.text = "{}";
        }
    }
    check.config = parse_config(site);
    const Strings known = check.config.problems;
    try {
        if (kind == DraftKind::project) {
            with_project_profile(check.config, draft.content);
            return check;
        }
        check.config = parse_config(with_draft(site, draft, kind));
        check.config.file = site.front().file;
        for (const std::string& problem : check.config.problems) {
            const bool is_old = contains(known, problem) && !problem.starts_with(printable(draft.content.file) + ":");
            (is_old ? check.warnings : check.problems).push_back(problem);
        }
    } catch (const ConfigError& error) {
        check.problems = except(error.problems(), known);
    } catch (const Error& error) {
        check.problems = {error.what()};
    }
    return check;
}

}  // namespace

DraftCheck check_draft(const Draft& draft, const ConfigTexts& site) {
    const auto kind = known_kind(draft, site.front());
    DraftCheck check = check_as(kind.value_or(DraftKind::config), draft, site);
    if (check.problems.empty() || check.kind != DraftKind::config || !draft.destination.empty() ||
        draft.content.file == site.front().file)
        return check;
    DraftCheck as_drop_in = check_as(DraftKind::drop_in, draft, site);
    if (!kind && as_drop_in.problems.size() < check.problems.size()) return as_drop_in;
    if (as_drop_in.problems.empty())
        check.warnings.emplace_back(
            "it has a \"version\", so it was taken for the whole config; for a drop-in, add --dest");
    return check;
}

DraftCheck check_draft_file(const Path& file, const Path& destination, const Path& site_config) try {
    const auto whole = [](const Path& path) { return std::filesystem::absolute(path).lexically_normal(); };
    const Path own = whole(file);
    const Path main = whole(site_config);
    // Each file's name, and then its text.
    const auto read_all = [&] {
        Strings found{own, read_file(own, fetch_size_limit), main,
                      is_present(main) ? read_file(main, fetch_size_limit) : "{}"};
        for (const Path& path : drop_in_files(main))
            found.insert(found.end(), {path, read_file(path, fetch_size_limit)});
        return found;
    };
    const Strings found = FileWork(read_all, descriptor_in_path(own.native())).result(default_file_timeout);
    ConfigTexts site;
    for (std::size_t at = 2; at < found.size(); at += 2) site.push_back({found[at], found[at + 1]});
    DraftCheck check = check_draft({{own, found[1]}, destination.empty() ? Path() : whole(destination)}, site);
    if (check.kind == DraftKind::drop_in && !destination.empty() && destination.extension() != ".json")
        check.problems.push_back(
            fmt::format("{} would never be read; its name must end in .json", destination.native()));
    if (check.kind == DraftKind::project && found[1].size() > project_size_limit)
        check.problems.push_back(
            fmt::format("{}: a project's profile can have at most {} KiB", own.native(), project_size_limit >> 10U));
    return check;
} catch (const Error& error) {
    throw ConfigError({error.what()});
}

}  // namespace gpuenv::setup
