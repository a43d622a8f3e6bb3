#include "env/active_profile.hpp"

#include <fmt/format.h>

#include <array>

#include "env/percent_code.hpp"

namespace gpuenv {
namespace {

// The text is "1@key=value@key=value@end". Values are percent-encoded.

constexpr std::string_view record_variable = "GPUENV_UNDO";
constexpr std::size_t part_size = 100'000;  // The kernel takes 128 KiB for one variable.

constexpr std::array<std::pair<std::string_view, std::string ActiveProfile::*>, 19> text_fields{{
    {"profile", &ActiveProfile::profile},
    {"config", &ActiveProfile::config},
    {"partition", &ActiveProfile::partition},
    {"job", &ActiveProfile::job},
    {"init", &ActiveProfile::module_init},
    {"auto", &ActiveProfile::chosen_for},
    {"loaded", &ActiveProfile::all_loaded},
    {"own-toolchain", &ActiveProfile::own_toolchain},
    {"toolkit", &ActiveProfile::toolkit},
    {"bare-nvcc", &ActiveProfile::bare_nvcc},
    {"bare-home", &ActiveProfile::bare_home},
    {"followed", &ActiveProfile::followed},
    {"net-plugin", &ActiveProfile::net_plugin},
    {"network", &ActiveProfile::required_network},
    {"container-nccl", &ActiveProfile::container_nccl},
    {"gcc", &ActiveProfile::gcc},
    {"first-loaded", &ActiveProfile::first_loaded},
    {"chosen-toolkit", &ActiveProfile::chosen_toolkit},
    {"project", &ActiveProfile::project},
}};

constexpr std::array<std::pair<std::string_view, Strings ActiveProfile::*>, 9> list_fields{{
    {"file", &ActiveProfile::required_files},
    {"program", &ActiveProfile::programs},
    {"suggested", &ActiveProfile::overridable},
    {"alias", &ActiveProfile::aliases},
    {"module", &ActiveProfile::modules},
    {"left-out", &ActiveProfile::left_out},
    {"given-way", &ActiveProfile::given_way},
    {"script-set", &ActiveProfile::set_by_script},
    {"setting", &ActiveProfile::settings},
}};

/// The keys of one list of changes. A name starts each change.
struct ChangeKeys {
    std::string_view name, before, after;
    Changes ActiveProfile::* field;
};

constexpr std::array<ChangeKeys, 3> change_fields{{
    {"name", "before", "after", &ActiveProfile::changes},
    {"t-name", "t-before", "t-after", &ActiveProfile::toolkit_changes},
    {"f-name", "f-before", "f-after", &ActiveProfile::followed_changes},
}};

std::string part_name(std::size_t index) {
    return index == 0 ? std::string(record_variable) : fmt::format("{}_{}", record_variable, index + 1);
}

std::string encode_record(const ActiveProfile& active) {
    std::string text = "1";
    const auto add = [&](std::string_view key, const Value& value) {
        if (value) text += fmt::format("@{}={}", key, percent_encode(*value));
    };
    for (const auto& [key, field] : text_fields) add(key, active.*field);
    for (const auto& [key, field] : list_fields) {
        for (const std::string& item : active.*field) add(key, item);
    }
    for (const ChangeKeys& keys : change_fields) {
        for (const auto& [name, change] : active.*keys.field) {
            add(keys.name, name);
            add(keys.before, change.before);
            add(keys.after, change.after);
        }
    }
    return text + "@end";
}

std::optional<ActiveProfile> decode_record(std::string_view text) {
    const Strings fields = split(text, '@');
    if (fields.size() < 2 || fields.front() != "1" || fields.back() != "end") return std::nullopt;
    ActiveProfile active;
    Change* change = nullptr;
    for (std::size_t i = 1; i + 1 < fields.size(); ++i) {
        const std::size_t equals = fields[i].find('=');
        if (equals == std::string::npos) return std::nullopt;
        const std::string key = fields[i].substr(0, equals);
        const Value value = percent_decode(std::string_view(fields[i]).substr(equals + 1));
        if (!value) return std::nullopt;

        // Unknown keys are skipped: during an upgrade, a step may meet a newer node's record.
        for (const auto& [known, field] : text_fields) {
            if (key == known) active.*field = *value;
        }
        for (const auto& [known, field] : list_fields) {
            if (key == known) (active.*field).push_back(*value);
        }
        for (const ChangeKeys& keys : change_fields) {
            if (key == keys.name) {
                if (value->empty() || value->find('=') != std::string::npos) return std::nullopt;
                change = &(active.*keys.field)[*value];
            }
            if (key == keys.before || key == keys.after) {
                if (change == nullptr) return std::nullopt;
                (key == keys.before ? change->before : change->after) = value;
            }
        }
    }
    return active;
}

}  // namespace

bool has_active_profile(const Environment& environment) {
    return environment.contains(record_variable);
}

std::optional<ActiveProfile> read_active_profile(const Environment& environment) {
    std::string text;
    for (std::size_t index = 0; environment.contains(part_name(index)); ++index) {
        text += environment.at(part_name(index));
    }
    return decode_record(text);
}

std::optional<ActiveProfile> own_active_profile(const Environment& environment, const std::string& partition) {
    auto active = read_active_profile(environment);
    if (active && (active->job != text_of(environment, "SLURM_JOB_ID") || active->partition != partition))
        active.reset();
    return active;
}

void write_active_profile(const ActiveProfile& active, Environment& environment) {
    erase_active_profile(environment);
    const std::string text = encode_record(active);
    for (std::size_t index = 0; index * part_size < text.size(); ++index) {
        environment[part_name(index)] = text.substr(index * part_size, part_size);
    }
}

void erase_active_profile(Environment& environment) {
    std::erase_if(environment, [](const auto& variable) { return variable.first.starts_with(record_variable); });
}

}  // namespace gpuenv
