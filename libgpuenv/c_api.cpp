// The public C API. No exception leaves it.
#include <gpuenv/gpuenv.h>
#include <unistd.h>

#include "gate/supervisor.hpp"
#include "health/own_check.hpp"
#include "health/report_formats.hpp"

using namespace gpuenv;

struct gpuenv_check {
    health::CheckRequest request;
    bool reports_on_step = false;
    health::Followers followers;  ///< See TaskOutcome.
    std::string error;
    TextMap reports;              ///< By format.
    std::vector<TextMap> fields;  ///< By result, then by name.

    void show(const Strings& notices) const {
        for (const std::string& notice : notices) {
            if (request.show_progress) request.show_progress(printable(notice));
        }
    }

    void begin_run() {
        reports.clear();
        fields.clear();
        followers.clear();
        request.environment = read_environment(environ);
    }

    void keep(const health::Report& report, const Json& more = Json::object()) {
        Json json = to_json(report);
        json.update(more);
        reports = {{"json", json_text(json, 2) + "\n"}, {"text", report.results.empty() ? "" : to_text(report)}};
        for (const health::Result& result : report.results) {
            fields.push_back({{"id", result.check},
                              {"gpu", result.subject.gpu},
                              {"status", status_name(result.status)},
                              {"message", printable(result.message)},
                              {"next_step", next_step(result)}});
        }
    }

    void keep(health::TaskOutcome outcome) {
        keep(outcome.own);
        if (!reports_on_step) return;
        if (outcome.is_reported_elsewhere) reports = {{"json", ""}, {"text", ""}};
        if (outcome.whole)
            reports = {{"json", json_text(to_json(*outcome.whole), 2) + "\n"}, {"text", to_text(*outcome.whole)}};
        followers = std::move(outcome.followers);
    }
};

namespace {

template <typename Work>
int guarded(gpuenv_check* check, Work work) noexcept {
    if (check == nullptr) return GPUENV_BAD_USAGE;
    try {
        check->error.clear();
        return static_cast<int>(work());
    } catch (const Error& error) {
        check->error = error.what();
        return static_cast<int>(error.status());
    } catch (const std::exception& error) {
        check->error = error.what();
        return GPUENV_UNCHECKED;
    }
}

void set_option(gpuenv_check& check, std::string_view option, std::string_view value) {
    health::CheckRequest& request = check.request;
    if (option == "level") {
        const auto level = parse_level(value);
        if (!level) refuse("the level {} is not one of {}", quote(value), join(level_names(), ", "));
        request.overrides.level = level;
    } else if (option == "duration") {
        request.overrides.deep_time = health::read_seconds(option, value);
    } else if (option == "timeout") {
        request.overrides.timeout = health::read_seconds(option, value);
    } else if (option == "config") {
        request.config = value;
    } else if (option == "nodes" && (value == "all" || value == "this")) {
        request.across_nodes = value == "all";
    } else if (option == "report" && (value == "task" || value == "step")) {
        check.reports_on_step = value == "step";
    } else if (option == "nccl") {
        request.nccl = value;
    } else {
        refuse("the option {} is unknown, or cannot have the value {}", quote(option), quote(value));
    }
}

const char* find_text(const TextMap& texts, const char* name) {
    const auto found = name == nullptr ? texts.end() : texts.find(std::string_view(name));
    return found == texts.end() ? nullptr : found->second.c_str();
}

}  // namespace

const char* gpuenv_version() {
    return GPUENV_VERSION;
}

gpuenv_check* gpuenv_check_new() {
    try {
        auto check = std::make_unique<gpuenv_check>();
        check->request.config = text_of(read_environment(environ), "GPUENV_CONFIG");
        return check.release();
    } catch (const std::exception&) {
        return nullptr;
    }
}

void gpuenv_check_free(gpuenv_check* check) {
    delete check;
}

int gpuenv_check_set(gpuenv_check* check, const char* option, const char* value) {
    return guarded(check, [&] {
        if (option == nullptr || value == nullptr) refuse("an option and its value cannot be NULL");
        set_option(*check, option, value);
        return Exit::fine;
    });
}

void gpuenv_check_on_message(gpuenv_check* check, void (*show)(const char*, void*), void* context) {
    if (check == nullptr) return;
    check->request.show_progress = [=](const std::string& line) {
        if (show != nullptr) show(line.c_str(), context);
    };
}

int gpuenv_check_run(gpuenv_check* check) {
    return guarded(check, [&] {
        check->begin_run();
        Strings notices;
        health::TaskOutcome outcome = health::check_own_gpus(check->request, notices);
        const Exit verdict = outcome.verdict;
        check->keep(std::move(outcome));
        check->show(notices);
        return verdict;
    });
}

int gpuenv_check_run_gate(gpuenv_check* check) {
    bool drain = false;
    guarded(check, [&] {
        check->begin_run();
        const gate::GateOutcome outcome = gate::run_gate(check->request);
        drain = outcome.drain;
        check->keep(outcome.report, {{"drain", drain}, {"notices", outcome.notices}});
        check->show(outcome.notices);
        return Exit::fine;
    });
    return drain ? GPUENV_PROBLEM : GPUENV_FINE;
}

size_t gpuenv_check_count(const gpuenv_check* check) {
    return check == nullptr ? 0 : check->fields.size();
}

const char* gpuenv_check_field(const gpuenv_check* check, size_t index, const char* field) {
    return index < gpuenv_check_count(check) ? find_text(check->fields[index], field) : nullptr;
}

const char* gpuenv_check_report(const gpuenv_check* check, const char* format) {
    return check == nullptr ? nullptr : find_text(check->reports, format);
}

const char* gpuenv_check_error(const gpuenv_check* check) {
    return check == nullptr ? "the handle is NULL" : check->error.c_str();
}
