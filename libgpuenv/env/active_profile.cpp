#include "env/active_profile.hpp"

#include <fmt/format.h>

#include <array>

#include "env/percent_code.hpp"

namespace gpuenv {
namespace {

// The text is "1@key=value@key=value@end". Values are percent-encoded.

constexpr std::string_view record_variable = "GPUENV_UNDO";
constexpr std::size_t part_size = 100'000;  // The kernel takes 128 KiB for one variable.

constexpr std::array<std::pair<std::string_view, std::string UndoRecord::*>, 19> text_fields{{
    {"profile", &UndoRecord::profile},
    {"config", &UndoRecord::config},
    {"partition", &UndoRecord::partition},
    {"job", &UndoRecord::job},
    {"init", &UndoRecord::module_init},
    {"auto", &UndoRecord::chosen_for},
    {"loaded", &UndoRecord::all_loaded},
    {"own-toolchain", &UndoRecord::own_toolchain},
    {"toolkit", &UndoRecord::toolkit},
    {"bare-nvcc", &UndoRecord::bare_nvcc},
    {"bare-home", &UndoRecord::bare_home},
    {"followed", &UndoRecord::followed},
    {"net-plugin", &UndoRecord::net_plugin},
    {"network", &UndoRecord::required_network},
    {"container-nccl", &UndoRecord::container_nccl},
    {"gcc", &UndoRecord::gcc},
    {"first-loaded", &UndoRecord::first_loaded},
    {"chosen-toolkit", &UndoRecord::chosen_toolkit},
    {"project", &UndoRecord::project},
}};

constexpr std::array<std::pair<std::string_view, Strings UndoRecord::*>, 9> list_fields{{
    {"file", &UndoRecord::required_files},
    {"program", &UndoRecord::programs},
    {"suggested", &UndoRecord::overridable},
    {"alias", &UndoRecord::aliases},
    {"module", &UndoRecord::modules},
    {"left-out", &UndoRecord::left_out},
    {"given-way", &UndoRecord::given_way},
    {"script-set", &UndoRecord::set_by_script},
    {"setting", &UndoRecord::settings},
}};

/// The keys of one list of changes. A name starts each change.
struct ChangeKeys {
    std::string_view name, before, after;
    Changes UndoRecord::* field;
};

constexpr std::array<ChangeKeys, 3> change_fields{{
    {"name", "before", "after", &UndoRecord::changes},
    {"t-name", "t-before", "t-after", &UndoRecord::toolkit_changes},
    {"f-name", "f-before", "f-after", &UndoRecord::followed_changes},
}};

std::string part_name(std::size_t index) {
    return index == 0 ? std::string(record_variable) : fmt::format("{}_{}", record_variable, index + 1);
}

std::string encode_record(const UndoRecord& record) {
    std::string text = "1";
    const auto add = [&](std::string_view key, const Value& value) {
        if (value) text += fmt::format("@{}={}", key, percent_encode(*value));
    };
    for (const auto& [key, field] : text_fields) add(key, record.*field);
    for (const auto& [key, field] : list_fields) {
        for (const std::string& item : record.*field) add(key, item);
    }
    for (const ChangeKeys& keys : change_fields) {
        for (const auto& [name, change] : record.*keys.field) {
            add(keys.name, name);
            add(keys.before, change.before);
            add(keys.after, change.after);
        }
    }
    return text + "@end";
}

std::optional<UndoRecord> decode_record(std::string_view text) {
    const Strings fields = split(text, '@');
    if (fields.size() < 2 || fields.front() != "1" || fields.back() != "end") return std::nullopt;
    UndoRecord record;
    Change* change = nullptr;
    for (std::size_t i = 1; i + 1 < fields.size(); ++i) {
        const std::size_t equals = fields[i].find('=');
        if (equals == std::string::npos) return std::nullopt;
        const std::string key = fields[i].substr(0, equals);
        const Value value = percent_decode(std::string_view(fields[i]).substr(equals + 1));
        if (!value) return std::nullopt;

        // Unknown keys are skipped: during an upgrade, a step may meet a newer node's record.
        for (const auto& [known, field] : text_fields) {
            if (key == known) record.*field = *value;
        }
        for (const auto& [known, field] : list_fields) {
            if (key == known) (record.*field).push_back(*value);
        }
        for (const ChangeKeys& keys : change_fields) {
            if (key == keys.name) {
                if (value->empty() || value->find('=') != std::string::npos) return std::nullopt;
                change = &(record.*keys.field)[*value];
            }
            if (key == keys.before || key == keys.after) {
                if (change == nullptr) return std::nullopt;
                (key == keys.before ? change->before : change->after) = value;
            }
        }
    }
    return record;
}

}  // namespace

bool has_record(const Environment& environment) {
    return environment.contains(record_variable);
}

std::optional<UndoRecord> read_record(const Environment& environment) {
    std::string text;
    for (std::size_t index = 0; environment.contains(part_name(index)); ++index) {
        text += environment.at(part_name(index));
    }
    return decode_record(text);
}

std::optional<UndoRecord> own_record(const Environment& environment, const std::string& partition) {
    auto record = read_record(environment);
    if (record && (record->job != text_of(environment, "SLURM_JOB_ID") || record->partition != partition))
        record.reset();
    return record;
}

void write_record(const UndoRecord& record, Environment& environment) {
    erase_record(environment);
    const std::string text = encode_record(record);
    for (std::size_t index = 0; index * part_size < text.size(); ++index) {
        environment[part_name(index)] = text.substr(index * part_size, part_size);
    }
}

void erase_record(Environment& environment) {
    std::erase_if(environment, [](const auto& variable) { return variable.first.starts_with(record_variable); });
}

}  // namespace gpuenv
