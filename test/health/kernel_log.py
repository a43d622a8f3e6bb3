"""Writes to the file that the gate sees as /dev/kmsg."""


def log_line(dev, text, priority=4):
    position = int((dev / "kmsg").read_text().splitlines()[-1].split(",")[1]) + 1
    with (dev / "kmsg").open("a") as log:
        log.write(f"{priority},{position},99,-;{text}\n")


def log_xid(dev, text, priority=4, bus="2a"):
    """The default address is GPU 1's."""
    log_line(dev, f"NVRM: Xid (PCI:0000:{bus}:00): {text}", priority)
