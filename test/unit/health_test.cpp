#include "health/against_history.hpp"
#include "health/xid.hpp"
#include "support.hpp"

using namespace gpuenv;
using namespace gpuenv::health;

namespace {

Xid::Origin origin_of(const std::string& text) {
    return parse_kernel_log("4,9,1,-;NVRM: Xid (PCI:0000:3B:00 GPU-I:05): " + text + "\n").xids.at(0).origin;
}

}  // namespace

TEST_CASE("an Xid is blamed by its number, or by the driver's own words") {
    CHECK(origin_of("79, GPU has fallen off the bus.") == Xid::Origin::hardware);
    CHECK(origin_of("43, pid=1, name=a.out") == Xid::Origin::application);
    CHECK(origin_of("9999, new") == Xid::Origin::unknown);
    CHECK(origin_of("149, NETIR_LINK_EVT Fatal XC0 i0 Link 00") == Xid::Origin::hardware);
    CHECK(origin_of("149, pid=1, name=x Fatal x, NETIR Nonfatal XC0") == Xid::Origin::unknown);
    CHECK(origin_of("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)") ==
          Xid::Origin::hardware);
    CHECK(origin_of("154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)") ==
          Xid::Origin::application);
}

TEST_CASE("after a reboot the kernel log is read from its start") {
    KernelLog log = parse_kernel_log("4,9,1,-;NVRM: Xid (PCI:0000:3b:00): 79, gone\n");
    log.boot = "second";
    const Gpu gpu{"0", "GPU-1", "", "0000:3b:00"};
    LogPlace past{"first", 5000};
    CHECK(check_xids(log, gpu, past).status == Status::failed);
    mark_as_read(log, past);
    CHECK(check_xids(log, gpu, past).status == Status::passed);
}

TEST_CASE("a line from the probe that is not a whole, known event never passes") {
    const std::string line = encode(Event{Event::Kind::result, {}, {"memory", {"0"}, Status::passed, ""}});
    CHECK(decode_event(line)->result.status == Status::passed);
    CHECK(!decode_event(line.substr(0, line.size() / 2)));
    CHECK(!decode_event(std::string(line).replace(line.find("memory"), 6, "other")));
    CHECK(decode_event(std::string(line).replace(line.find("passed"), 6, "fine"))->result.status == Status::skipped);
}

TEST_CASE("a history keeps a bounded number of figures and of GPUs") {
    const Scratch scratch;
    update_history(scratch.path, {}, [](History& history) {
        for (int i = 0; i < 1000; ++i) {
            history["newest"].remember("kind", i);
            history[std::to_string(i)].seen = i;
        }
        history["newest"].seen = 1000;
    });
    const History history = load_history(scratch.path);
    CHECK(history.size() == 128);
    CHECK(history.at("newest").usual.at("kind").size() == 15);
    CHECK(history.at("newest").typical("kind", 3) == 992);
}

TEST_CASE("a speed is slow below three fifths of the GPU's own, once that is known") {
    Report report;
    report.gpus = {{"0", "GPU-1", "model"}};
    History history;
    const auto is_slow = [&](double speed) {
        report.results = {{"memory-bandwidth", {"0"}, Status::passed, "", {{"gb_per_s", speed}}}};
        return compare_with_baseline(report.results.front(), report, history).has_value();
    };
    for (int run = 0; run < 3; ++run) {
        CHECK(!is_slow(1));
        CHECK(!is_slow(1000));
        remember_measurements(report, history);
    }
    CHECK(!is_slow(610));
    CHECK(is_slow(590));
}
